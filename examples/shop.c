// SPDX-License-Identifier: MIT
/*
 * A program with probes. It links nothing:
 *
 *	cc -Iinclude -o shop examples/shop.c
 *	wisp record -- ./shop
 */
#include <stdlib.h>
#include <string.h>

#include <wisp/probe.h>

WISP_EVENT(shop, order, (u64, id), (u32, qty), (str, item));
WISP_EVENT_LEVEL(WISP_WARNING, shop, restock, (str, item));

int main(void)
{
	static const char *const items[] = { "tea", "coffee", "cocoa" };
	unsigned int stock = 0;

	for (unsigned int id = 0; id < 1000; id++) {
		char *item = strdup(items[id % 3]);
		unsigned int qty = id % 7 + 1;

		if (stock < qty) {
			wisp_trace(shop, restock, item);
			stock += 500;
		}
		stock -= qty;
		wisp_trace(shop, order, id, qty, item);
		free(item);
	}
	return 0;
}
