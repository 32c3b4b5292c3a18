// Rust guards its threads' stacks with a handler on a spare stack, and unwinds with the system's libgcc.
use std::{io, panic, process, thread};

#[link(name = "work")]
extern "C" {
    fn work_count(launches: i32) -> i32;
    fn work_wait();
    fn work_release();
}

struct CountsWhenDropped;

impl Drop for CountsWhenDropped {
    fn drop(&mut self) {
        println!("{}", unsafe { work_count(5) });
    }
}

fn main() {
    let threads: Vec<_> = (0..4).map(|_| thread::spawn(|| unsafe { work_count(50) })).collect();
    println!("{}", threads.into_iter().map(|each| each.join().unwrap()).sum::<i32>());
    thread::spawn(|| {
        io::stdin().read_line(&mut String::new()).unwrap();
        unsafe { work_release() }
    });
    unsafe { work_wait() }
    panic::set_hook(Box::new(|_| eprintln!("panicked")));
    let caught = panic::catch_unwind(|| {
        let _counts = CountsWhenDropped;
        panic!()
    });
    println!("{} {:?}", caught.is_err(), process::Command::new("false").status());
    process::exit(3);
}
