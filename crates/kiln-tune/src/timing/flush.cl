// All are zero, so this never writes. The condition keeps the load from being removed.
kernel void flush(global uint4* pieces) {
    uint4 piece = pieces[get_global_id(0)];
    if (piece.x | piece.y | piece.z | piece.w) pieces[get_global_id(0)] = 0;
}
