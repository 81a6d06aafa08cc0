/* SPDX-License-Identifier: MIT */
/* `--mi xml`: a command's result in the elements of LTTng's MI schema. */
#ifndef WISP_CTL_XML_MI_H
#define WISP_CTL_XML_MI_H

#include "common/base/json.h"

/* @result is NULL after a failure. */
void mi_print(const char *command, const json_t *result);

#endif
