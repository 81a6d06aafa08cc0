use std::process::{exit, Command};

fn main() {
    std::panic::set_hook(Box::new(|_| eprintln!("panic")));
    let caught = std::thread::spawn(|| panic!()).join().is_err();
    let child = Command::new("echo").arg("child").output().unwrap().stdout;
    println!("{} {:?}", caught, child);
    exit(3);
}
