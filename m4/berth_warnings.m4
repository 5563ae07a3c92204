dnl BERTH_WARNINGS: sets WARNING_CFLAGS to the strict warnings that the compiler knows.
AC_DEFUN([BERTH_WARNINGS], [
    AX_APPEND_COMPILE_FLAGS([-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef \
        -Wstrict-prototypes -Wmissing-prototypes -Wold-style-definition -Wwrite-strings -Wvla \
        -Wpointer-arith -Wimplicit-fallthrough -Wlogical-op -Wduplicated-cond],
        [WARNING_CFLAGS], [-Werror])
    dnl Not where it warns of NAN and INFINITY too, as Clang's does.
    AX_APPEND_COMPILE_FLAGS([-Wdouble-promotion], [WARNING_CFLAGS], [-Werror],
        [AC_LANG_PROGRAM([[@%:@include <math.h>]], [[double x = NAN; return x > 0;]])])
    dnl C leaves the fields that an initialiser omits at zero, and the code relies on it.
    AX_APPEND_COMPILE_FLAGS([-Wno-missing-field-initializers], [WARNING_CFLAGS], [-Werror])
    AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
    AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
    AC_SUBST([WARNING_CFLAGS])
])
