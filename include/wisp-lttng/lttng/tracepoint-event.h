/* SPDX-License-Identifier: MIT */
/* A provider's header ends by including this. With wisp its macros have done all there is to do. */
