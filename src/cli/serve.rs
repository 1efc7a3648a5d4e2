//! The appliance's side of `run`, `demo` and the commands that call on them.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{describe, wrong_call};
use crate::config::Config;
use crate::runtime::{Appliance, Operator};
use crate::service::Service;
use crate::service::socket::ControlSocket;

const LOOK_EVERY: Duration = Duration::from_millis(10);

/// How an appliance is told what to do.
pub struct Signals<'a> {
    pub stop: &'a AtomicBool,
    /// The configuration's file, and the flag that asks for it to be read again.
    pub reload: Option<(&'a Path, &'a AtomicBool)>,
}

/// Runs the appliance, and takes calls, until it is told to stop.
pub fn serve(appliance: Appliance, config: Config, dir: &Path, signals: &Signals) -> anyhow::Result<()> {
    let (socket, service) = (ControlSocket::bind(dir)?, Service::start(dir, appliance.pulse())?);
    let desk = Desk { operator: appliance.operator(config), service: &service, dir, signals };
    tracing::info!("{}", desk.status());
    service.ready(&desk.status());
    std::thread::scope(|scope| {
        std::thread::Builder::new().name("operator".into()).spawn_scoped(scope, || desk.attend(socket))?;
        appliance.run(signals.stop, || service.stopping())
    })
}

struct Desk<'a> {
    operator: Operator,
    service: &'a Service,
    dir: &'a Path,
    signals: &'a Signals<'a>,
}

impl Desk<'_> {
    fn status(&self) -> String {
        format!("publishing {} instruments in {}", self.operator.config.instrument_count(), self.dir.display())
    }

    fn attend(mut self, socket: ControlSocket) {
        while !self.signals.stop.load(Ordering::Relaxed) {
            if self.signals.reload.is_some_and(|(_, asked)| asked.swap(false, Ordering::Relaxed)) {
                // It has been logged.
                let _ = self.reload();
            }
            let Some(mut call) = socket.accept() else {
                std::thread::sleep(LOOK_EVERY);
                continue;
            };
            let (status, message) = self.obey(&call.request).map_or_else(|error| describe(&error), |done| (0, done));
            call.answer(status, &message);
            if call.request == "stop" {
                // The end of the process closes it, so that `stop` returns only then.
                std::mem::forget(call);
            }
        }
    }

    fn obey(&mut self, request: &str) -> anyhow::Result<String> {
        match request.split_once(' ').unwrap_or((request, "")) {
            ("reload", "") => self.reload(),
            ("pause", name) => self.operator.set_paused(name, true).map(|()| format!("{name} is paused")),
            ("resume", name) => self.operator.set_paused(name, false).map(|()| format!("{name} is running")),
            ("stop", "") => {
                self.signals.stop.store(true, Ordering::Relaxed);
                Ok("stopped".into())
            }
            _ => Err(wrong_call("the appliance does not know this request")),
        }
    }

    fn reload(&mut self) -> anyhow::Result<String> {
        let (path, _) =
            self.signals.reload.ok_or_else(|| wrong_call("the demo has no configuration file to reload"))?;
        self.service.reloading();
        let reloaded = self.operator.reload(path);
        self.service.ready(&self.status());
        reloaded.inspect_err(|error| {
            tracing::error!("the reload was rejected, and the running configuration stays:\n{}", describe(error).1)
        })?;
        let done = format!("reloaded {}: {}", path.display(), self.status());
        tracing::info!("{done}");
        Ok(format!("{}\n{done}", self.operator.config.warnings).trim_start().to_owned())
    }
}
