// SPDX-License-Identifier: MIT
// A panic that passes through one function, and is caught in another.
#[no_mangle]
#[inline(never)]
pub fn work(number: i64) -> i64 {
    if number == 2 {
        panic!("no");
    }
    number * 7
}

#[no_mangle]
#[inline(never)]
pub fn guard(number: i64) -> i64 {
    std::panic::catch_unwind(|| work(number)).unwrap_or(-1)
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for number in std::env::args().count() as i64..4 {
        println!("{}", guard(number));
    }
}
