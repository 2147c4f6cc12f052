//! A server as a group of processes, since `npx` and `uvx` start the real one as their child.

use std::io;
use std::process::Stdio;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{Child, Command};

use crate::relay::{Process, Server};

#[cfg(target_os = "linux")]
const SIGKILL: i32 = 9;

pub(super) struct Launcher {
    program: String,
    command: CommandWrap,
}

pub(super) struct Group {
    child: Box<dyn ChildWrapper>,
    _sentinel: Option<Child>,
}

impl Launcher {
    pub(super) fn new(mut command: std::process::Command) -> Launcher {
        let program = command.get_program().display().to_string();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(Command::from(command));
        command.wrap(KillOnDrop);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        #[cfg(target_os = "linux")]
        if let Ok(with_proxy) = process_wrap::tokio::PropagateThreadDeath::new(SIGKILL) {
            command.wrap(with_proxy);
        }
        Launcher { program, command }
    }

    pub(super) fn launch(&mut self) -> io::Result<Server<Group>> {
        let named =
            |why: io::Error| io::Error::new(why.kind(), format!("`{}`: {why}", self.program));
        let mut child = self.command.spawn().map_err(named)?;
        let missing = || io::Error::other("a pipe to the server is missing");
        Ok(Server {
            stdin: Box::new(child.stdin().take().ok_or_else(missing)?),
            stdout: Box::new(child.stdout().take().ok_or_else(missing)?),
            stderr: Box::new(child.stderr().take().ok_or_else(missing)?),
            process: Group { _sentinel: child.id().and_then(sentinel), child },
        })
    }
}

/// Adds a shell to the group that kills it when the proxy's end of a pipe closes, which happens
/// even if the proxy is killed. Linux's parent-death signal reaches the first process alone. The
/// shell also keeps the group's id from being given to another while the proxy may still signal it.
#[cfg(unix)]
fn sentinel(group: u32) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]).env_clear();
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.process_group(group.try_into().ok()?).spawn().ok()
}

/// Windows ends a job when its last handle closes.
#[cfg(windows)]
fn sentinel(_: u32) -> Option<Child> {
    None
}

// A signal fails only if nothing is left to take it.
impl Process for Group {
    async fn exited(&mut self) -> String {
        match self.child.inner_mut().wait().await {
            Ok(status) => format!("it ended with {status}"),
            Err(why) => format!("it was lost: {why}"),
        }
    }

    fn terminate(&mut self) {
        #[cfg(unix)]
        let _ = self.child.signal(tokio::signal::unix::SignalKind::terminate().as_raw_value());
    }

    fn kill(&mut self) {
        _ = self.child.start_kill();
    }
}
