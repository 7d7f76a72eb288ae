//! How the engine's threads and signals reach the UI's one thread, which sleeps until they do.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use escrow_agent::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

pub(crate) enum Message<App> {
    Event(Box<Event>),
    Signal(i32),
    /// A job has ended, and this is what follows from it.
    Done(Box<dyn FnOnce(&mut App) + Send>),
}

pub(crate) struct MailSender<App> {
    sender: mpsc::Sender<Message<App>>,
    wake_up: Arc<UnixStream>,
}

impl<App> Clone for MailSender<App> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone(), wake_up: Arc::clone(&self.wake_up) }
    }
}

impl<App> MailSender<App> {
    pub(crate) fn send(&self, message: Message<App>) {
        // Both can fail harmlessly: the UI may have ended, and a full socket wakes it anyway.
        let _ = self.sender.send(message);
        let _ = (&*self.wake_up).write(&[0]);
    }
}

pub(crate) struct Mailbox<App> {
    receiver: mpsc::Receiver<Message<App>>,
    wake_up: UnixStream,
    pub(crate) sender: MailSender<App>,
}

impl<App: 'static> Mailbox<App> {
    pub(crate) fn open() -> io::Result<Self> {
        let ((sender, receiver), (waker, wake_up)) = (mpsc::channel(), UnixStream::pair()?);
        waker.set_nonblocking(true)?;
        wake_up.set_nonblocking(true)?;
        let sender = MailSender { sender, wake_up: Arc::new(waker) };
        let mut signals =
            Signals::new([SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
        let forward = sender.clone();
        std::thread::Builder::new()
            .spawn(move || signals.forever().for_each(|it| forward.send(Message::Signal(it))))?;
        Ok(Self { receiver, wake_up, sender })
    }

    /// Sleeps until there is input or mail, or for `timeout`. Says whether there is input.
    pub(crate) fn wait(&self, timeout: Option<Duration>) -> io::Result<bool> {
        let (input, timeout) = (io::stdin(), timeout.and_then(|it| Timespec::try_from(it).ok()));
        let mut watched =
            [PollFd::new(&input, PollFlags::IN), PollFd::new(&self.wake_up, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        let _ = (&self.wake_up).read(&mut [0; 4096]);
        Ok(!watched[0].revents().is_empty())
    }

    pub(crate) fn take(&self) -> Option<Message<App>> {
        self.receiver.try_recv().ok()
    }
}
