#include "tests/support/samples.h"

#include <stddef.h>

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
const char *const sample_graphs[] = {
    "berth 1\n"
    "dim n = 2 # a comment\n"
    "input x : f32[n, 8] external\n"
    "weight \"w\\x01\" : f32[8, 8] = random(1, -0.5, 1e0)\n"
    "weight b : f32[2, 4] = [[1, 2, 3, 4], [5, 6, 7, 8]]\n"
    "state s : f32[n, 8] = zeros\n"
    "a = relu(add(matmul(x, \"w\\x01\"), reshape(b, [2 * 4])))\n"
    "p, q = split(a, axis=1, num_outputs=2)\n"
    "s <- add(s, concat(neg(q), neg(p), axis=1))\n"
    "t : u8[1KiB] = opaque(p, s) scratch 64 inplace(p)\n"
    "y : f32[n, 8] = kernel(\"k.cl\", \"k\")(a) args=[2.5] global=[8] local=[4] inplace(a)\n"
    "output t, y external\n",

    "dim n = 1\n"
    "input x : f32[n, 2, 16, 16]\n"
    "weight w : f32[8, 2, 3, 3] = random(1)\n"
    "weight v : f32[8, 8, 3, 3] = random(2)\n"
    "weight u : f32[128, 16] = random(3)\n"
    "a = relu(conv(x, w, pads=[1, 1, 1, 1]))\n"
    "b = add(conv(a, v, pads=[1, 1, 1, 1]), a)\n"
    "y = softmax(matmul(flatten(max_pool(b, kernel_shape=[4, 4], strides=[4, 4])), u))\n"
    "output y\n",

    "dim n = 8\n"
    "input x : f16[n, 16]\n"
    "weight w : f16[16, 16]\n"
    "weight g : f16[16] = 1\n"
    "h = layer_normalization(x, g)\n"
    "q = transpose(reshape(matmul(h, w), [n, 2, 8]), perm=[1, 0, 2])\n"
    "a = matmul(softmax(mul(matmul(q, transpose(q, perm=[0, 2, 1])), 0.25)), q)\n"
    "y = add(x, reshape(transpose(a, perm=[1, 0, 2]), shape(x)))\n"
    "z = expand(slice(y, [0], [1], [0]), [3, 16])\n"
    "output y, z\n",

    "dim n = 4\n"
    "input x : u8[n]\n"
    "a : u8[900 * n] = opaque(x)\n"
    "b : u8[800 * n] = opaque(x)\n"
    "c : u8[300] = opaque(a)\n"
    "d : u8[500] = opaque(b, c)\n"
    "e : u8[700], f : u8[0] = opaque(c)\n"
    "y : u8[50] = opaque(d, e, f)\n"
    "output y\n",

    "dim n = 1\n"
    "input x : f32[2, n, 2]\n"
    "weight w : f32[1, 3, 2] = random(1)\n"
    "weight r : f32[1, 3, 1] = random(2)\n"
    "all, h = gru(x, w, r, hidden_size=1)\n"
    "y = einsum(x, x, equation=\"tbi,tbj->ij\")\n"
    "v, i = top_k(cum_sum(range(0, 4, 1), 0), 2)\n"
    "z = tile(y, i)\n"
    "output h, z\n",
    NULL,
};

const char *const sample_models[] = {
    "input x f32[1, 2, 'h', 4]; output y f32['h + 1', ?]; weight w f32[2, 2, 1, 1] = count;"
    "weight big f32[1024] = count; weight far f32[4] = file 'w.data' 0; weight to i64[2] = [-1, 4];"
    "a = Conv(x, w) strides=[1, 1]; b = Reshape(a, to); c = Add(b, far); info d f32['2 * h', 4];"
    "d = com.x.Fourier(c, big) mode='a'; y = LeakyRelu(d) alpha=0.5;",

    "input x f32[2, 3]; output y; weight zero i64[] = [0]; shape = Shape(x);"
    "rows = Gather(shape, zero); e = SequenceEmpty(); s = Loop(rows, '', e) body={ input i;"
    "input go; input a; row = Gather(x, i); b = SequenceInsert(a, row); output go; output b; };"
    "t = SequenceMap(s) body={ input a; b = Neg(a); output b; }; u = SequenceErase(t, zero);"
    "y = ConcatFromSequence(u) axis=-1 new_axis=1;",

    "input x f32[2, 3]; output y; weight s f32[2] = [0, 0]; weight c bool[] = [1];"
    "z, u = Scan(s, x) num_scan_inputs=1 scan_input_axes=[1] scan_output_directions=[1]"
    "body={ input a; input e; b = Add(a, e); output b; output b; };"
    "y = If(c) then_branch={ t = com.x.Twice:v(u) alpha=0.5; output t; } else_branch={ output x; };"
    "function com.x.Twice:v alpha=1.5 { input a; info b f32[3, 2]; b = Elu(a) alpha=@alpha;"
    "c = Add(b, b); output c; };",
    NULL,
};

const char *const sample_lifetimes[] = {
    "id,lower,upper,size\na,0,3,4096\nb,1,4,1KiB\nc,3,5,100\n",

    "id,lower,upper,size,alignment,offset,gaps,hint\n"
    "a,0,9,64,16,,2-4 5-6@8:24,x\n"
    "\"b,\"\"c\",1,7,24,8,32,,\n"
    "d,2,4,40,,,,\n",

    "\xEF\xBB\xBFsep=;\r\nA title\r\n\r\nBuffer;Start;End;Size;Note\r\n# a comment\r\n"
    "a;0;2;1.024.000;x\r\nb;1;3;2,0;\r\ntotal;;;1024002;\r\n",

    "lower\tupper\tsize\n0\t2\t3\n0\t1\t2\n1\t4\t1\n1\t3\t1\n2\t5\t1\n3\t5\t2\n4\t6\t2\n5\t6\t3\n",
    NULL,
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */
