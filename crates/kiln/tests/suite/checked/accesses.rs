//! Each kind of access is made if it is right, and reported if it is not.

use kiln::launch::{also_reads, also_writes};
use kiln::prelude::*;
use kiln_testkit::{Outcome, skip};

use super::{fails, one, ptx, safe};
use crate::support::{build_both, iota};

kiln_testkit::tests! {
    cuda:
        an_overrun_from_a_view_into_its_neighbour_is_not_made,
        only_what_is_passed_mut_is_written,
        a_pointer_that_is_one_of_two_keeps_to_the_one_it_is,
        a_misaligned_access_is_not_made,
        shared_and_local_arrays_and_parameters_have_bounds,
        a_modules_variables_are_shared_and_have_bounds,
        pointers_in_tables_and_structs_reach_what_is_declared,
        functions_that_are_not_inlined_are_checked,
        assertions_traps_and_wild_jumps_end_only_their_thread,
        a_thread_that_ends_hangs_no_barrier,
        copies_to_shared_memory_and_matrices_are_checked,
        a_texture_parameter_takes_only_an_image,
        a_large_block_still_launches,
        buffers_over_4_gib_are_checked_to_the_byte,
}

fn an_overrun_from_a_view_into_its_neighbour_is_not_made(device: &Device) -> Outcome {
    let text = "KERNEL k(unsigned a, const unsigned* x, unsigned* y, int shift, int n) {
        int i = INDEX;
        if (i < n) y[i + shift] += a * x[i];
    }";
    let (stream, k, dims) = (
        device.stream()?,
        safe(device, text)?,
        Dims::grid(4).block(256),
    );
    let (x, mut y) = (stream.upload(&iota(1001))?, stream.zeros::<u32>(1002)?);
    stream.launch_safe(&k, dims, (2u32, &x, y.view_mut(1..1001)?, 0, 1000))?;
    stream.synchronize()?;
    stream.launch_safe(&k, dims, (1u32, &x, y.view_mut(1..1001)?, 0, 1001))?;
    fails(
        &stream,
        &["`k` wrote y[1000], but `y` has 1000 elements (test.cu:6, block 3, thread 232)"],
    );
    stream.launch_safe(&k, dims, (0u32, &x, y.view_mut(1..1001)?, -1, 1000))?;
    fails(&stream, &["y[-1]", "block 0, thread 0"]);
    stream.launch_safe(&k, dims, (0u32, Null, &mut y, 0, 1))?;
    fails(&stream, &["read x[0], but `x` is null or empty"]);
    let tripled = (0..1000).map(|i| 3 * i);
    assert_eq!(
        stream.download(&y)?,
        Vec::from_iter([0].into_iter().chain(tripled).chain([0]))
    );
    Ok(())
}

fn only_what_is_passed_mut_is_written(device: &Device) -> Outcome {
    let k = safe(
        device,
        "KERNEL k(const int* x, int* y, int both) { atomicAdd(y, *x); if (both) *(int*)x = 9; }",
    )?;
    let stream = device.stream()?;
    let (x, mut y) = (stream.upload(&[1])?, stream.upload(&[2])?);
    stream.launch_safe(&k, one(), (&x, read_only(&y), 0))?;
    fails(&stream, &["wrote y[0], but may only read it", "test.cu:4"]);
    stream.launch_safe(&k, one(), (&x, &mut y, 1))?;
    fails(&stream, &["wrote x[0]"]);
    assert_eq!(stream.download(&x)?, [1]);
    stream.launch_safe(&k, one(), (same_as(1), &mut y, 1))?;
    assert_eq!(stream.download(&y)?, [9]);
    Ok(())
}

fn a_pointer_that_is_one_of_two_keeps_to_the_one_it_is(device: &Device) -> Outcome {
    let k = safe(
        device,
        "KERNEL k(const unsigned* x, unsigned* y, int i) { y[0] = (x ? x : y)[i] + 10; }",
    )?;
    let stream = device.stream()?;
    let mut both = stream.upload(&iota(5))?;
    let (x, mut y) = both.view_mut(..)?.split_at_mut(2)?;
    stream.launch_safe(&k, one(), (Null, &mut y, 2))?;
    assert_eq!(stream.download(&y)?, [14, 3, 4]);
    stream.launch_safe(&k, one(), (&x, &mut y, 2))?;
    fails(&stream, &["read x[2], but `x` has 2 elements"]);
    Ok(())
}

fn a_misaligned_access_is_not_made(device: &Device) -> Outcome {
    let k = safe(
        device,
        "KERNEL k(float* x, int i, int j) { ((float4*)(x + i))[j] = make_float4(1, 2, 3, 4); }",
    )?;
    let stream = device.stream()?;
    let mut x = stream.zeros::<f32>(10)?;
    stream.launch_safe(&k, one(), (x.view_mut(1..)?, 3, 0))?;
    assert_eq!(stream.download(x.view(3..9)?)?, [0., 1., 2., 3., 4., 0.]);
    stream.launch_safe(&k, one(), (&mut x, 2, 0))?;
    fails(&stream, &["wrote x[2], whose address is no multiple of 16"]);
    stream.launch_safe(&k, one(), (&mut x, 0, 2))?;
    fails(&stream, &["wrote x[10], but `x` has 10 elements"]);

    // Here it is the host that finds it.
    let k = safe(
        device,
        "KERNEL k(const char* bytes, int* y) { *y = ((const int*)bytes)[threadIdx.x]; }",
    )?;
    let (bytes, mut y) = (stream.zeros::<i8>(9)?, stream.zeros::<i32>(1)?);
    stream.launch_safe(&k, one(), (bytes.view(1..)?, &mut y))?;
    fails(&stream, &["no multiple of 4"]);
    Ok(())
}

fn shared_and_local_arrays_and_parameters_have_bounds(device: &Device) -> Outcome {
    let text = "struct Four { int of[4]; };
    KERNEL k(const __grid_constant__ Four four, int* y, int a, int b, int c, int d) {
        __shared__ volatile int fixed[8]; extern __shared__ volatile int more[]; volatile int own[6];
        fixed[a] = 1;
        more[b] = 2;
        own[c] = 4;
        *y = fixed[a] + more[b] + own[c] + four.of[d];
    }";
    let (stream, k) = (device.stream()?, safe(device, text)?);
    let mut y = stream.zeros::<i32>(1)?;
    let mut launch = |[a, b, c, d]: [i32; 4]| {
        let mut args = ArgList::new();
        args.push_bytes(
            kiln::signature::Type::Struct(16),
            kiln::bytemuck::bytes_of(&[0, 0, 0, 8]),
        );
        args.push(&mut y)
            .push(a)
            .push(b)
            .push(c)
            .push(d)
            .push(Local::<i32>::new(3));
        stream.launch_safe(&k, one(), args)
    };
    for (indices, words) in [
        (
            [8, 0, 0, 0],
            [
                "wrote 4 bytes at byte 32 of `k::fixed`, where there are 32 bytes",
                "test.cu:7",
            ],
        ),
        ([-1, 0, 0, 0], ["at byte -4", "test.cu:7"]),
        (
            [0, 3, 0, 0],
            [
                "at byte 12 of `more`, where there are 12 bytes",
                "test.cu:8",
            ],
        ),
        ([0, 0, 100, 0], ["its thread's own arrays", "test.cu:9"]),
        ([0, 0, 0, 400], ["read 4 bytes", "test.cu:10"]),
    ] {
        launch(indices)?;
        fails(&stream, &words);
    }
    launch([7, 2, 5, 3])?;
    assert_eq!(stream.download(&y)?, [15]);
    Ok(())
}

fn a_modules_variables_are_shared_and_have_bounds(device: &Device) -> Outcome {
    let text =
        "__constant__ int weights[3]; __device__ int counts[2]; const int squares[] = {0, 1, 4, 9};
    KERNEL k(int a, int b, int c) { counts[a] += weights[b] * squares[c]; }
    KERNEL cast(int b) { *(b ? counts : weights) = 1; }";
    let (stream, module) = (device.stream()?, build_both(device, text)?);
    let (k, counts) = (module.safe_kernel("k")?, module.variable::<i32>("counts")?);
    stream.write(&mut module.variable("weights")?, &[1, 2, 3])?;
    stream.launch_safe(&k, one(), (1, 2, 3))?;
    // SAFETY: each index is in its array.
    unsafe { stream.launch(&module.kernel("k")?, one(), (1, 1, 1))? };
    assert_eq!(device.stream()?.download(&counts)?, [0, 29]);
    for (indices, name) in [
        ((2, 0, 0), "`counts`"),
        ((0, 3, 0), "`weights`"),
        ((0, 0, 4), "`squares`"),
    ] {
        stream.launch_safe(&k, one(), indices)?;
        fails(&stream, &[name]);
    }
    stream.launch_safe(&module.safe_kernel("cast")?, one(), (0,))?;
    fails(&stream, &["`weights`, which is constant"]);
    Ok(())
}

fn pointers_in_tables_and_structs_reach_what_is_declared(device: &Device) -> Outcome {
    let text = "KERNEL k(unsigned* const* table, int i) { table[threadIdx.x][i] += threadIdx.x; }
    struct Pair { const unsigned* from; unsigned* to; };
    KERNEL pair(Pair pair, int i) { *pair.to = pair.from[i]; }";
    let (stream, module) = (device.stream()?, build_both(device, text)?);
    let (k, pair, dims) = (
        module.safe_kernel("k")?,
        module.safe_kernel("pair")?,
        Dims::grid(1).block(37),
    );
    let mut pages = (0..37)
        .map(|_| stream.upload(&iota(3)))
        .collect::<kiln::Result<Vec<_>>>()?;
    let addresses = pages
        .iter()
        .map(|page| page.view(..)?.address())
        .collect::<kiln::Result<Vec<u64>>>()?;
    let table = stream.constant(&addresses)?;
    stream.launch_safe(&k, dims, (&table, 2, also_writes(&mut pages)))?;
    for (index, page) in pages.iter().enumerate() {
        assert_eq!(stream.download(page)?, [0, 1, 2 + index as u32]);
    }
    stream.launch_safe(&k, dims, (&table, 0, also_writes(&mut pages[..36])))?;
    fails(
        &stream,
        &[&format!("{:#x}", addresses[36]), "also_reads", "thread 36"],
    );
    stream.launch_safe(&k, one(), (&table, 0, also_reads(&pages)))?;
    fails(&stream, &["wrote 4 bytes"]);
    stream.launch_safe(&k, one(), (&table, 3, also_writes(&mut pages)))?;
    fails(&stream, &["read 4 bytes"]);
    stream.launch_safe(&k, one(), (&table, 0))?;
    fails(&stream, &["also_reads"]);

    // The first pointer is to the middle of its page.
    #[derive(Clone, Copy, kiln::bytemuck::NoUninit)]
    #[repr(C)]
    struct Pair(u64, u64);
    let (both, [from, to, ..]) = (Pair(addresses[0] + 8, addresses[1]), &mut pages[..]) else {
        unreachable!()
    };
    stream.launch_safe(
        &pair,
        one(),
        (both, -1, also_reads(&*from), also_writes(&mut *to)),
    )?;
    assert_eq!(stream.download(to.view(..1)?)?, [1]);
    stream.launch_safe(
        &pair,
        one(),
        (both, 1, also_reads(&*from), also_writes(&mut *to)),
    )?;
    fails(
        &stream,
        &["at byte 12 of the target of the pointer at byte 0 of `pair`"],
    );
    stream.launch_safe(
        &pair,
        one(),
        (both, 0, also_reads(&*from), also_reads(&*to)),
    )?;
    fails(&stream, &["may only read it"]);
    stream.launch_safe(&pair, one(), (both, 0, also_writes(&mut *to)))?;
    fails(&stream, &["a pointer in `pair`, which leads to nothing"]);
    Ok(())
}

fn functions_that_are_not_inlined_are_checked(device: &Device) -> Outcome {
    let text = "struct Sum { double a, b; };
    __device__ __noinline__ Sum get(const double* from, int i) {
        return {from[i], sin(from[0])};
    }
    KERNEL k(const double* x, double* y, int i) {
        __shared__ double near[2]; near[0] = near[1] = 0;
        Sum far = get(x, i); y[0] = far.a + get(near, 1).b; y[1] = far.b;
        if (i > 100) printf(\"%d %f\\n\", i, far.a);
    }";
    let (stream, k) = (device.stream()?, safe(device, text)?);
    let (x, mut y) = (stream.upload(&[1e22f64, 5.0])?, stream.zeros::<f64>(2)?);
    stream.launch_safe(&k, one(), (&x, &mut y, 1))?;
    let got = stream.download(&y)?;
    assert!(
        got[0] == 5.0 && (got[1] - 1e22f64.sin()).abs() < 1e-15,
        "{got:?}"
    );
    stream.launch_safe(&k, one(), (&x, &mut y, 2))?;
    fails(&stream, &["read x[2]", "test.cu:6"]);
    Ok(())
}

fn assertions_traps_and_wild_jumps_end_only_their_thread(device: &Device) -> Outcome {
    let text = "KERNEL k(int* y, int bad) {
        assert(threadIdx.y != bad);
        if (bad == 7) __trap();
        if (bad == 8) __syncwarp(bad);
        y[threadIdx.y]++;
    }";
    let (stream, k, dims) = (
        device.stream()?,
        safe(device, text)?,
        Dims::grid(1).block([1, 3]),
    );
    let mut y = stream.zeros::<i32>(3)?;
    for (bad, words) in [
        (
            1,
            "`k` failed the assertion `threadIdx.y != bad` (test.cu:5, block 0, thread (0, 1))",
        ),
        (7, "ran `trap`"),
        (8, "whose mask leaves it out"),
    ] {
        stream.launch_safe(&k, dims, (&mut y, bad))?;
        fails(&stream, &[words]);
    }
    assert_eq!(stream.download(&y)?, [1, 0, 1]);

    let body = "table: .branchtargets first, second; brx.idx %n, table; first: st.u32 [%x], 5; second: ret;";
    let k = ptx(device, "", body)?.safe_kernel("k")?;
    stream.launch_safe(&k, one(), (&mut y, 2))?;
    fails(&stream, &["jumped past the end of a table (PTX line 7"]);
    stream.launch_safe(&k, one(), (&mut y, 0))?;
    assert_eq!(stream.download(&y)?, [5, 0, 1]);
    Ok(())
}

fn a_thread_that_ends_hangs_no_barrier(device: &Device) -> Outcome {
    let text = "KERNEL k(const unsigned* x, unsigned* sum) {
        __shared__ unsigned parts[8];
        unsigned own = x[INDEX];
        for (int step = 16; step; step /= 2) own += __shfl_xor_sync(~0u, own, step);
        if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = own;
        __syncthreads();
        if (threadIdx.x < 8) atomicAdd(sum, parts[threadIdx.x]);
    }";
    let (stream, k, dims) = (
        device.stream()?,
        safe(device, text)?,
        Dims::grid(4).block(256),
    );
    let (x, mut sum) = (stream.upload(&iota(1024))?, stream.zeros::<u32>(1)?);
    stream.launch_safe(&k, dims, (&x, &mut sum))?;
    assert_eq!(stream.download(&sum)?, [1023 * 512]);
    for len in [1023, 900, 0] {
        stream.launch_safe(&k, dims, (x.view(..len)?, &mut sum))?;
        fails(&stream, &["read x["]);
    }
    Ok(())
}

fn copies_to_shared_memory_and_matrices_are_checked(device: &Device) -> Outcome {
    if device.info().compute_capability < Some((8, 0)) {
        return skip("ampere", "it needs compute capability 8.0");
    }
    let (stream, tile, warp) = (
        device.stream()?,
        ".shared .align 16 .b8 tile[128];",
        Dims::grid(1).block(32),
    );
    let mut x = stream.upload(&iota(256))?;
    let copy = "cp.async.cg.shared.global [tile+112], [%x+16], 16, %n; cp.async.wait_all;
        ld.shared.u32 %i, [tile+116]; st.u32 [%x], %i;";
    let k = ptx(device, tile, copy)?.safe_kernel("k")?;
    for (len, bytes, first) in [(1, 0, 0), (6, 8, 5)] {
        stream.launch_safe(&k, one(), (x.view_mut(..len)?, bytes))?;
        assert_eq!(stream.download(x.view(..1)?)?, [first]);
    }
    for (len, bytes, words) in [
        (6, 9, "at byte 24 of argument 0"),
        (256, 17, "too large a size"),
    ] {
        stream.launch_safe(&k, one(), (x.view_mut(..len)?, bytes))?;
        fails(&stream, &[words]);
    }

    let load = "mov.u32 %i, %laneid; mov.u32 %v1, tile; mad.lo.u32 %v2, %i, %n, %v1;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%v0}, [%v2];";
    let k = ptx(device, tile, load)?.safe_kernel("k")?;
    stream.launch_safe(&k, warp, (&x, 16))?;
    stream.synchronize()?;
    for (dims, step, words) in [
        (warp, 32, "`tile`"),
        (warp, 8, "no multiple of 16"),
        (one(), 16, "a part of its warp"),
    ] {
        stream.launch_safe(&k, dims, (&x, step))?;
        fails(&stream, &[words]);
    }

    let store = "mov.b32 %i, 7; wmma.store.d.sync.aligned.row.m16n16k16.global.s32 [%x], {%i, %i, %i, %i, %i, %i, %i, %i}, %n;";
    let k = ptx(device, "", store)?.safe_kernel("k")?;
    for (len, stride, words) in [
        (255, 16, "wrote"),
        (256, 20, "wrote"),
        (256, 2, "stride"),
        (256, -16, "stride"),
    ] {
        stream.launch_safe(&k, warp, (x.view_mut(..len)?, stride))?;
        fails(&stream, &[words]);
    }
    assert_eq!(stream.download(x.view(1..)?)?, iota(256)[1..]);
    stream.launch_safe(&k, warp, (&mut x, 16))?;
    assert_eq!(stream.download(&x)?, [7; 256]);
    Ok(())
}

fn a_texture_parameter_takes_only_an_image(device: &Device) -> Outcome {
    let stream = device.stream()?;
    let (mut image, mut y) = (stream.image::<f32>([2, 1])?, stream.zeros::<f32>(1)?);
    stream.copy_to_image(&mut image, &stream.upload(&[3.0, 4.0])?)?;
    let text =
        "KERNEL k(cudaTextureObject_t image, float* y) { *y = tex2D<float>(image, 1.5f, 0.5f); }";
    stream.launch_safe(&safe(device, text)?, one(), (&image, &mut y))?;
    assert_eq!(stream.download(&y)?, [4.0]);
    let forged = safe(device, &text.replace("cudaTextureObject_t", "long long"))?;
    let launched = stream.launch_safe(&forged, one(), (77i64, &mut y));
    crate::support::refused(launched, kiln::ErrorKind::Argument, &["as a texture"]);
    Ok(())
}

/// The plain kernel takes nearly all the registers that a full block can have.
fn a_large_block_still_launches(device: &Device) -> Outcome {
    let text = "KERNEL k(const unsigned* x, const int* picks, unsigned* y) {
        unsigned kept[44], sum = 0;
        _Pragma(\"unroll\") for (int i = 0; i < 44; i++) kept[i] = x[picks[i] + threadIdx.x];
        __syncthreads();
        _Pragma(\"unroll\") for (int i = 0; i < 44; i++) sum = sum * 3 + kept[i] * x[picks[43 - i]];
        y[threadIdx.x] = sum;
    }";
    let (stream, module) = (device.stream()?, build_both(device, text)?);
    let (plain, k) = (module.kernel("k")?, module.safe_kernel("k")?);
    let dims = Dims::grid(1).block(plain.resources().max_block_threads);
    let (x, picks) = (
        stream.upload(&iota(1100))?,
        stream.upload(&Vec::from_iter(0..44))?,
    );
    let (mut want, mut got) = (stream.zeros::<u32>(1024)?, stream.zeros::<u32>(1024)?);
    // SAFETY: a block has at most 1024 threads, and each pick is below 44.
    unsafe { stream.launch(&plain, dims, (&x, &picks, &mut want))? };
    stream.launch_safe(&k, dims, (&x, &picks, &mut got))?;
    assert_eq!(stream.download(&got)?, stream.download(&want)?);
    Ok(())
}

fn buffers_over_4_gib_are_checked_to_the_byte(device: &Device) -> Outcome {
    const LEN: usize = (4 << 30) + 2;
    if device.info().memory_bytes < 4 * LEN as u64 {
        return skip("memory", "it needs a device of over 16 GiB");
    }
    let text =
        "KERNEL k(unsigned char* x, unsigned narrow, size_t wide) { x[narrow] = 1; x[wide] = 2; }";
    let (stream, k) = (device.stream()?, safe(device, text)?);
    let mut x = stream.zeros::<u8>(LEN)?;
    stream.launch_safe(&k, one(), (&mut x, u32::MAX, LEN - 1))?;
    assert_eq!(stream.download(x.view(LEN - 3..)?)?, [1, 0, 2]);
    stream.launch_safe(&k, one(), (&mut x, 0u32, LEN))?;
    fails(
        &stream,
        &["wrote x[4294967298], but `x` has 4294967298 elements"],
    );
    stream.launch_safe(&k, one(), (x.view_mut(..8)?, 0u32, 4usize << 30))?;
    fails(&stream, &["x[4294967296]"]);
    stream.launch_safe(&k, one(), (x.view_mut(3..)?, u32::MAX, 0usize))?;
    fails(&stream, &["x[4294967295]"]);
    Ok(())
}
