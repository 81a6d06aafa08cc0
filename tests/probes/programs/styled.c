// SPDX-License-Identifier: MIT
#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "styled.h"

#include "gate.h"

int main(void)
{
	short numbers[] = { 4, -5, 6 };

	gate();
	tracepoint(styled, all, "tea", numbers);
	return 0;
}
