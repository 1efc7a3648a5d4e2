//! Hangs one thread of a child process.

use std::path::Path;

use super::process::Process;

/// One thread of a child, held as a debugger would hold it, until this is dropped.
pub struct Frozen(libc::pid_t);

#[allow(unsafe_code)]
impl Frozen {
    pub fn thread(process: &Process, name: &str) -> Self {
        let threads = Path::new("/proc").join(process.id().to_string()).join("task").read_dir().unwrap().flatten();
        let is_it =
            |it: &std::fs::DirEntry| std::fs::read_to_string(it.path().join("comm")).is_ok_and(|it| it.trim() == name);
        let thread: libc::pid_t =
            threads.into_iter().find(is_it).unwrap().file_name().to_str().unwrap().parse().unwrap();
        // SAFETY: neither request reads or writes memory, and `waitpid` may be given no place for the status.
        unsafe {
            assert_eq!(libc::ptrace(libc::PTRACE_SEIZE, thread, 0usize, 0usize), 0);
            assert_eq!(libc::ptrace(libc::PTRACE_INTERRUPT, thread, 0usize, 0usize), 0);
            assert_eq!(libc::waitpid(thread, std::ptr::null_mut(), libc::__WALL), thread);
        }
        Self(thread)
    }
}

#[allow(unsafe_code)]
impl Drop for Frozen {
    fn drop(&mut self) {
        // SAFETY: the request reads and writes no memory.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.0, 0usize, 0usize) };
    }
}
