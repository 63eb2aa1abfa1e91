// rustc demo.rs -C link-args="$(fastact-config --libs)" && ./demo
use std::ffi::CStr;
use std::os::raw::{c_char, c_int};

extern "C" {
    fn fastact_status_string(status: c_int) -> *const c_char;
    fn fastact_gelu_f32(x: *const f32, y: *mut f32, n: usize) -> c_int;
    fn fastact_elu_backward_f32(
        grad: *const f32, x: *const f32, dx: *mut f32, n: usize, alpha: f64,
    ) -> c_int;
    fn fastact_softmax_f32(
        x: *const f32, y: *mut f32, outer: usize, len: usize, inner: usize, scale: f64,
    ) -> c_int;
}

const N: usize = 6;

fn show(name: &str, call: impl FnOnce(*mut f32) -> c_int) {
    let mut out = [0.0; N];
    let status = call(out.as_mut_ptr());
    if status != 0 {
        panic!("{}: {:?}", name, unsafe { CStr::from_ptr(fastact_status_string(status)) });
    }
    println!("{} {}", name, out.map(|value| format!("{:?}", value)).join(" "));
}

fn main() {
    let x: [f32; N] = [-6.0, -1.0, -0.5, 0.0, 1.0, 3.0];
    let grad: [f32; N] = [1.0, 1.0, 1.0, 2.0, 2.0, 2.0];
    let (x, grad) = (x.as_ptr(), grad.as_ptr());

    show("gelu", |y| unsafe { fastact_gelu_f32(x, y, N) });
    show("elu_backward", |dx| unsafe { fastact_elu_backward_f32(grad, x, dx, N, 1.0) });
    // Two rows of three.
    show("softmax", |y| unsafe { fastact_softmax_f32(x, y, 2, 3, 1, 1.0) });
}
