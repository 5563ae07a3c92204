"""An ordinary PyOpenCL script, to try `berth record` on. It knows nothing of berth.

    berth record -o blur.csv -- /usr/bin/python3 blur.py

It blurs a signal eight times, and keeps every stage, although two at a time would do.
"""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void blur(global const float *x, global float *y)
{
    const size_t i = get_global_id(0), n = get_global_size(0);
    y[i] = (x[(i + n - 1) % n] + 2 * x[i] + x[(i + 1) % n]) / 4;
}
"""


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    blur = cl.Program(context, SOURCE).build().blur
    signal = np.zeros(1 << 18, np.float32)
    signal[100] = 4**8

    stages = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=signal)]
    for _ in range(8):
        stages.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, signal.nbytes))
        blur(queue, signal.shape, None, stages[-2], stages[-1])
    cl.enqueue_copy(queue, signal, stages[-1])
    print("the spike has become", *signal[92:101].astype(int), "...")


if __name__ == "__main__":
    main()
