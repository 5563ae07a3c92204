/* The hash that ties a plan to its graph: 64-bit FNV-1a. Stored plans hold it, so what goes into
 * it is part of the plan format. */
#include "planner/graph/op.h"

#include <stdio.h>
#include <string.h>

static void mix(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001B3);
}

static void mix_number(uint64_t *hash, uint64_t number)
{
    mix(hash, &number, sizeof number);
}

static void mix_text(uint64_t *hash, const char *text)
{
    mix(hash, text, strlen(text) + 1);
}

static void mix_tensor(uint64_t *hash, const struct bth_tensor *tensor)
{
    mix_text(hash, tensor ? tensor->name : "");
    if (!tensor)
        return;
    mix_number(hash, tensor->kind);
    mix_number(hash, tensor->external);
    mix_number(hash, tensor->type.dtype);
    mix_number(hash, tensor->type.rank);
    mix(hash, tensor->type.dims, tensor->type.rank * sizeof tensor->type.dims[0]);
}

static void mix_tensors(uint64_t *hash, struct bth_tensor *const *tensors, size_t count)
{
    mix_number(hash, count);
    for (size_t i = 0; i < count; i++)
        mix_tensor(hash, tensors[i]);
}

static void mix_ports(uint64_t *hash, const struct bth_ports *ports)
{
    mix_number(hash, ports->count);
    for (size_t i = 0; i < ports->count; i++)
        mix_tensor(hash, ports->items[i].tensor);
}

static void mix_node(uint64_t *hash, const struct bth_node *node)
{
    mix_text(hash, node->op->name);
    mix_tensors(hash, node->inputs, node->input_count);
    mix_tensors(hash, node->outputs, node->output_count);
    mix_tensors(hash, node->inplace, node->inplace_count);
    mix_number(hash, node->scratch_bytes);
    mix_number(hash, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count; i++) {
        const struct berth_attribute *attribute = &node->attributes[i];

        mix_text(hash, attribute->name);
        mix_text(hash, attribute->text ? attribute->text : "");
        mix_number(hash, attribute->count);
        if (attribute->integers)
            mix(hash, attribute->integers, attribute->count * sizeof(int64_t));
        else
            mix(hash, attribute->reals, attribute->count * sizeof(double));
    }
}

struct bth_hash_text bth_graph_hash(const struct berth_graph *graph)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325);
    struct bth_hash_text result;

    mix_ports(&hash, &graph->inputs);
    mix_ports(&hash, &graph->states);
    mix_ports(&hash, &graph->outputs);
    for (size_t i = 0; i < graph->node_count; i++)
        if (!graph->nodes[i]->folded)
            mix_node(&hash, graph->nodes[i]);
    snprintf(result.text, sizeof result.text, "%016" PRIx64, hash);
    return result;
}
