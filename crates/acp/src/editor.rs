//! The client's `fs` methods, as the engine's editor.

use parking_lot::Mutex;

use agent_client_protocol::v1::schema::{
    ReadTextFileRequest, SessionUpdate, ToolCall, ToolCallId, ToolCallLocation, ToolCallStatus,
    ToolCallUpdateFields, WriteTextFileRequest,
};
use escrow_agent::Editor;
use escrow_agent::RelPath;
use futures_util::future::BoxFuture;

use crate::calls;
use crate::peer::Peer;

pub(crate) struct ClientEditor {
    peer: Peer,
    /// One tool call stands for all the writes of a landing.
    sending: Mutex<Option<Sending>>,
}

struct Sending {
    id: ToolCallId,
    begun: usize,
    acknowledged: usize,
}

impl ClientEditor {
    pub(crate) fn new(peer: Peer) -> Self {
        Self { peer, sending: Mutex::default() }
    }

    /// Ends the call that stands for the writes so far.
    pub(crate) fn finish(&self) {
        let Some(Sending { id, begun, acknowledged }) = self.sending.lock().take() else {
            return;
        };
        let status =
            if begun == acknowledged { ToolCallStatus::Completed } else { ToolCallStatus::Failed };
        let files = if acknowledged == 1 { "file" } else { "files" };
        let title = format!("Sent {acknowledged} {files} to the editor");
        self.peer.update_call(&id, ToolCallUpdateFields::new().title(title).status(status));
    }

    fn announce(&self, path: &RelPath) {
        let mut sending = self.sending.lock();
        let sending = sending.get_or_insert_with(|| {
            let id = calls::fresh_id();
            let call = ToolCall::new(id.clone(), "Send the changes to the editor");
            self.peer.update(SessionUpdate::ToolCall(call));
            Sending { id, begun: 0, acknowledged: 0 }
        });
        sending.begun += 1;
        let fields = ToolCallUpdateFields::new()
            .status(ToolCallStatus::InProgress)
            .locations(vec![ToolCallLocation::new(self.peer.path(path.as_path()))]);
        self.peer.update_call(&sending.id, fields);
    }
}

impl Editor for ClientEditor {
    fn read<'a>(&'a self, path: &'a RelPath) -> BoxFuture<'a, Result<Option<String>, String>> {
        Box::pin(async move {
            if !self.peer.abilities.fs.read_text_file {
                return Ok(None);
            }
            let request =
                ReadTextFileRequest::new(self.peer.id.clone(), self.peer.path(path.as_path()));
            match self.peer.ask(request).await {
                Ok(response) => Ok(Some(response.content)),
                // It has no buffer for the file.
                Err(refusal) if refusal.not_found => Ok(None),
                Err(refusal) => Err(refusal.why),
            }
        })
    }

    fn takes_writes(&self) -> bool {
        self.peer.abilities.fs.write_text_file
    }

    fn write<'a>(&'a self, path: &'a RelPath, text: &'a str) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            self.announce(path);
            let request = WriteTextFileRequest::new(
                self.peer.id.clone(),
                self.peer.path(path.as_path()),
                text,
            );
            self.peer.ask(request).await.map_err(|refusal| refusal.why)?;
            self.sending.lock().iter_mut().for_each(|sending| sending.acknowledged += 1);
            Ok(())
        })
    }
}
