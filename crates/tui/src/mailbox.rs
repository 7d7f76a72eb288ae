//! How the engine's threads and signals reach the UI's one thread, which sleeps until they do.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use escrow_agent::Event;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

use crate::app::App;

pub(crate) enum Message {
    Event(Box<Event>),
    Signal(i32),
    /// A job has ended, and this is what follows from it.
    Done(Box<dyn FnOnce(&mut App) + Send>),
}

#[derive(Clone)]
pub(crate) struct Post {
    sender: mpsc::Sender<Message>,
    bell: Arc<UnixStream>,
}

impl Post {
    pub(crate) fn send(&self, message: Message) {
        // A UI that has gone wants no more, and a full bell is ringing already.
        let _ = self.sender.send(message);
        let _ = (&*self.bell).write(&[0]);
    }
}

pub(crate) struct Mailbox {
    receiver: mpsc::Receiver<Message>,
    bell: UnixStream,
    pub(crate) post: Post,
}

impl Mailbox {
    pub(crate) fn open() -> io::Result<Self> {
        let ((sender, receiver), (ringer, bell)) = (mpsc::channel(), UnixStream::pair()?);
        ringer.set_nonblocking(true)?;
        bell.set_nonblocking(true)?;
        let post = Post { sender, bell: Arc::new(ringer) };
        let mut signals =
            Signals::new([SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT])?;
        let forward = post.clone();
        std::thread::Builder::new()
            .spawn(move || signals.forever().for_each(|it| forward.send(Message::Signal(it))))?;
        Ok(Self { receiver, bell, post })
    }

    /// Sleeps until there is input or mail, or for `timeout`. Says whether there is input.
    pub(crate) fn wait(&self, timeout: Option<Duration>) -> io::Result<bool> {
        let (input, timeout) = (io::stdin(), timeout.and_then(|it| Timespec::try_from(it).ok()));
        let mut watched =
            [PollFd::new(&input, PollFlags::IN), PollFd::new(&self.bell, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut watched, timeout.as_ref()))?;
        let _ = (&self.bell).read(&mut [0; 4096]);
        Ok(!watched[0].revents().is_empty())
    }

    pub(crate) fn take(&self) -> Option<Message> {
        self.receiver.try_recv().ok()
    }
}
