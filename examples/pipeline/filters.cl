/* Each tensor arrives as a buffer and a byte offset. */

/* The mean of 3 x 3 pixels. Past the border, the edge repeats. */
kernel void blur(global const char *in, ulong in_offset, global char *out, ulong out_offset)
{
    global const float *pixels = (global const float *)(in + in_offset);
    global float *result = (global float *)(out + out_offset);
    const int x = (int)get_global_id(0);
    const int y = (int)get_global_id(1);
    const int width = (int)get_global_size(0);
    const int height = (int)get_global_size(1);
    float sum = 0;

    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += pixels[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    result[y * width + x] = sum / 9;
}

/* How far each value's magnitude is above `noise`. */
kernel void shrink(global const char *in, ulong in_offset, global char *out, ulong out_offset,
                   float noise)
{
    const size_t i = get_global_id(0);
    const float value = ((global const float *)(in + in_offset))[i];

    ((global float *)(out + out_offset))[i] = fmax(fabs(value) - noise, 0);
}
