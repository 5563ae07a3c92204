/* Reads a TensorProto, then writes it and reads it again. */
#include "tests/fuzz/harness.h"

#include "onnx.pb-c.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    use_array_file(as_file("input.pb", data, size));
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_message(&onnx__tensor_proto__descriptor, data, size, capacity, seed);
}
