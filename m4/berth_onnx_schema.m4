dnl BERTH_ONNX_SCHEMA: finds protoc-c and ONNX's schema, from which the decoder is generated.
dnl A tarball holds the generated files, and needs neither.
AC_DEFUN([BERTH_ONNX_SCHEMA], [
    AC_ARG_VAR([PROTOC_C], [the protobuf-c compiler])
    AC_ARG_VAR([ONNX_PROTO], [the path of onnx.proto])
    AS_IF([test ! -f "$srcdir/generated/onnx.pb-c.c"], [
        AC_CHECK_PROGS([PROTOC_C], [protoc-c protoc])
        AS_IF([test -z "$PROTOC_C"],
            [AC_MSG_ERROR([protoc-c is missing (Debian: protobuf-c-compiler)])])
        AC_MSG_CHECKING([for onnx.proto])
        for berth_dir in "$prefix/include" /usr/local/include /usr/include; do
            AS_IF([test -z "$ONNX_PROTO" && test -f "$berth_dir/onnx/onnx.proto"],
                [ONNX_PROTO=$berth_dir/onnx/onnx.proto])
        done
        AC_MSG_RESULT([${ONNX_PROTO:-no}])
        AS_IF([test ! -f "$ONNX_PROTO"],
            [AC_MSG_ERROR([onnx.proto is missing (Debian: libonnx-dev); or set ONNX_PROTO])])
    ], [
        : "${PROTOC_C:=protoc-c}" "${ONNX_PROTO:=/usr/include/onnx/onnx.proto}"
    ])
])
