/* SPDX-License-Identifier: MIT */
/* Loops for the preprocessor, for <wisp/probe.h>. Nothing here is for programs to use. */
#ifndef WISP_PROBE_EACH_H
#define WISP_PROBE_EACH_H

/* clang-format off */
#define WISP_NOTHING_()
#define WISP_OPEN_(...) __VA_ARGS__
#define WISP_CALL_(macro, ...) macro(__VA_ARGS__)
#define WISP_SECOND_(first, second, ...) second
#define WISP_GLUE_(a, b) a##b
#define WISP_JOIN_(a, b) WISP_GLUE_(a, b)

/* WISP_EACH_(m, c, x, y) is m(c, 2, x) m(c, 1, y). */
#define WISP_EACH_(macro, ...) WISP_JOIN_(WISP_EACH_, WISP_COUNT_(__VA_ARGS__))(macro, __VA_ARGS__, ~)

/* A loop inside a loop. It unrolls when the outer one is passed through WISP_OPEN_. */
#define WISP_EACH_INSIDE_ WISP_EACH_AGAIN_ WISP_NOTHING_() ()
#define WISP_EACH_AGAIN_() WISP_EACH_

/* How many arguments follow the first. */
#define WISP_COUNT_(...) WISP_COUNT_AT_(__VA_ARGS__, \
	64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53, 52, 51, 50, 49, 48, 47, 46, 45, 44, \
	43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, \
	22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define WISP_COUNT_AT_( \
	_0, _1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17, _18, \
	_19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, _33, _34, _35, \
	_36, _37, _38, _39, _40, _41, _42, _43, _44, _45, _46, _47, _48, _49, _50, _51, _52, \
	_53, _54, _55, _56, _57, _58, _59, _60, _61, _62, _63, _64, count, ...) count

#define WISP_EACH_0(...)
#define WISP_EACH_1(m, c, x, ...) m(c, 1, x) WISP_EACH_0(m, c, __VA_ARGS__)
#define WISP_EACH_2(m, c, x, ...) m(c, 2, x) WISP_EACH_1(m, c, __VA_ARGS__)
#define WISP_EACH_3(m, c, x, ...) m(c, 3, x) WISP_EACH_2(m, c, __VA_ARGS__)
#define WISP_EACH_4(m, c, x, ...) m(c, 4, x) WISP_EACH_3(m, c, __VA_ARGS__)
#define WISP_EACH_5(m, c, x, ...) m(c, 5, x) WISP_EACH_4(m, c, __VA_ARGS__)
#define WISP_EACH_6(m, c, x, ...) m(c, 6, x) WISP_EACH_5(m, c, __VA_ARGS__)
#define WISP_EACH_7(m, c, x, ...) m(c, 7, x) WISP_EACH_6(m, c, __VA_ARGS__)
#define WISP_EACH_8(m, c, x, ...) m(c, 8, x) WISP_EACH_7(m, c, __VA_ARGS__)
#define WISP_EACH_9(m, c, x, ...) m(c, 9, x) WISP_EACH_8(m, c, __VA_ARGS__)
#define WISP_EACH_10(m, c, x, ...) m(c, 10, x) WISP_EACH_9(m, c, __VA_ARGS__)
#define WISP_EACH_11(m, c, x, ...) m(c, 11, x) WISP_EACH_10(m, c, __VA_ARGS__)
#define WISP_EACH_12(m, c, x, ...) m(c, 12, x) WISP_EACH_11(m, c, __VA_ARGS__)
#define WISP_EACH_13(m, c, x, ...) m(c, 13, x) WISP_EACH_12(m, c, __VA_ARGS__)
#define WISP_EACH_14(m, c, x, ...) m(c, 14, x) WISP_EACH_13(m, c, __VA_ARGS__)
#define WISP_EACH_15(m, c, x, ...) m(c, 15, x) WISP_EACH_14(m, c, __VA_ARGS__)
#define WISP_EACH_16(m, c, x, ...) m(c, 16, x) WISP_EACH_15(m, c, __VA_ARGS__)
#define WISP_EACH_17(m, c, x, ...) m(c, 17, x) WISP_EACH_16(m, c, __VA_ARGS__)
#define WISP_EACH_18(m, c, x, ...) m(c, 18, x) WISP_EACH_17(m, c, __VA_ARGS__)
#define WISP_EACH_19(m, c, x, ...) m(c, 19, x) WISP_EACH_18(m, c, __VA_ARGS__)
#define WISP_EACH_20(m, c, x, ...) m(c, 20, x) WISP_EACH_19(m, c, __VA_ARGS__)
#define WISP_EACH_21(m, c, x, ...) m(c, 21, x) WISP_EACH_20(m, c, __VA_ARGS__)
#define WISP_EACH_22(m, c, x, ...) m(c, 22, x) WISP_EACH_21(m, c, __VA_ARGS__)
#define WISP_EACH_23(m, c, x, ...) m(c, 23, x) WISP_EACH_22(m, c, __VA_ARGS__)
#define WISP_EACH_24(m, c, x, ...) m(c, 24, x) WISP_EACH_23(m, c, __VA_ARGS__)
#define WISP_EACH_25(m, c, x, ...) m(c, 25, x) WISP_EACH_24(m, c, __VA_ARGS__)
#define WISP_EACH_26(m, c, x, ...) m(c, 26, x) WISP_EACH_25(m, c, __VA_ARGS__)
#define WISP_EACH_27(m, c, x, ...) m(c, 27, x) WISP_EACH_26(m, c, __VA_ARGS__)
#define WISP_EACH_28(m, c, x, ...) m(c, 28, x) WISP_EACH_27(m, c, __VA_ARGS__)
#define WISP_EACH_29(m, c, x, ...) m(c, 29, x) WISP_EACH_28(m, c, __VA_ARGS__)
#define WISP_EACH_30(m, c, x, ...) m(c, 30, x) WISP_EACH_29(m, c, __VA_ARGS__)
#define WISP_EACH_31(m, c, x, ...) m(c, 31, x) WISP_EACH_30(m, c, __VA_ARGS__)
#define WISP_EACH_32(m, c, x, ...) m(c, 32, x) WISP_EACH_31(m, c, __VA_ARGS__)
#define WISP_EACH_33(m, c, x, ...) m(c, 33, x) WISP_EACH_32(m, c, __VA_ARGS__)
#define WISP_EACH_34(m, c, x, ...) m(c, 34, x) WISP_EACH_33(m, c, __VA_ARGS__)
#define WISP_EACH_35(m, c, x, ...) m(c, 35, x) WISP_EACH_34(m, c, __VA_ARGS__)
#define WISP_EACH_36(m, c, x, ...) m(c, 36, x) WISP_EACH_35(m, c, __VA_ARGS__)
#define WISP_EACH_37(m, c, x, ...) m(c, 37, x) WISP_EACH_36(m, c, __VA_ARGS__)
#define WISP_EACH_38(m, c, x, ...) m(c, 38, x) WISP_EACH_37(m, c, __VA_ARGS__)
#define WISP_EACH_39(m, c, x, ...) m(c, 39, x) WISP_EACH_38(m, c, __VA_ARGS__)
#define WISP_EACH_40(m, c, x, ...) m(c, 40, x) WISP_EACH_39(m, c, __VA_ARGS__)
#define WISP_EACH_41(m, c, x, ...) m(c, 41, x) WISP_EACH_40(m, c, __VA_ARGS__)
#define WISP_EACH_42(m, c, x, ...) m(c, 42, x) WISP_EACH_41(m, c, __VA_ARGS__)
#define WISP_EACH_43(m, c, x, ...) m(c, 43, x) WISP_EACH_42(m, c, __VA_ARGS__)
#define WISP_EACH_44(m, c, x, ...) m(c, 44, x) WISP_EACH_43(m, c, __VA_ARGS__)
#define WISP_EACH_45(m, c, x, ...) m(c, 45, x) WISP_EACH_44(m, c, __VA_ARGS__)
#define WISP_EACH_46(m, c, x, ...) m(c, 46, x) WISP_EACH_45(m, c, __VA_ARGS__)
#define WISP_EACH_47(m, c, x, ...) m(c, 47, x) WISP_EACH_46(m, c, __VA_ARGS__)
#define WISP_EACH_48(m, c, x, ...) m(c, 48, x) WISP_EACH_47(m, c, __VA_ARGS__)
#define WISP_EACH_49(m, c, x, ...) m(c, 49, x) WISP_EACH_48(m, c, __VA_ARGS__)
#define WISP_EACH_50(m, c, x, ...) m(c, 50, x) WISP_EACH_49(m, c, __VA_ARGS__)
#define WISP_EACH_51(m, c, x, ...) m(c, 51, x) WISP_EACH_50(m, c, __VA_ARGS__)
#define WISP_EACH_52(m, c, x, ...) m(c, 52, x) WISP_EACH_51(m, c, __VA_ARGS__)
#define WISP_EACH_53(m, c, x, ...) m(c, 53, x) WISP_EACH_52(m, c, __VA_ARGS__)
#define WISP_EACH_54(m, c, x, ...) m(c, 54, x) WISP_EACH_53(m, c, __VA_ARGS__)
#define WISP_EACH_55(m, c, x, ...) m(c, 55, x) WISP_EACH_54(m, c, __VA_ARGS__)
#define WISP_EACH_56(m, c, x, ...) m(c, 56, x) WISP_EACH_55(m, c, __VA_ARGS__)
#define WISP_EACH_57(m, c, x, ...) m(c, 57, x) WISP_EACH_56(m, c, __VA_ARGS__)
#define WISP_EACH_58(m, c, x, ...) m(c, 58, x) WISP_EACH_57(m, c, __VA_ARGS__)
#define WISP_EACH_59(m, c, x, ...) m(c, 59, x) WISP_EACH_58(m, c, __VA_ARGS__)
#define WISP_EACH_60(m, c, x, ...) m(c, 60, x) WISP_EACH_59(m, c, __VA_ARGS__)
#define WISP_EACH_61(m, c, x, ...) m(c, 61, x) WISP_EACH_60(m, c, __VA_ARGS__)
#define WISP_EACH_62(m, c, x, ...) m(c, 62, x) WISP_EACH_61(m, c, __VA_ARGS__)
#define WISP_EACH_63(m, c, x, ...) m(c, 63, x) WISP_EACH_62(m, c, __VA_ARGS__)
#define WISP_EACH_64(m, c, x, ...) m(c, 64, x) WISP_EACH_63(m, c, __VA_ARGS__)
/* clang-format on */

#endif
