//! What the layers above need to know of a driver, so that they never ask which one it is.

/// How a driver differs from others. Each backend fills in every field.
pub(crate) struct Facts {
    /// Memory has addresses: a kernel takes any part of a buffer, and can follow pointers in one.
    pub has_addresses: bool,
    /// The most bytes of a pattern that one fill of the driver's takes.
    pub widest_fill: usize,
}
