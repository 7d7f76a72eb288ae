import { ArrowUp, History, MousePointerClick, Paperclip, Square, X } from "lucide-react";
import { useRef, useState } from "react";
import { call } from "../api/client";
import type { ChatStatus } from "../api/types";
import { useApp } from "../app/context";
import { PlanInUse } from "../settings/ChatGptPlan";
import { ModelPicker } from "../settings/ModelPicker";
import { useSetup } from "../settings/setup";
import { useStored } from "../stored";
import { IconButton } from "../ui/controls";
import { PromptBox } from "../ui/PromptBox";
import { attempt, toast, useAction } from "../ui/toasts";
import { type Attached, encode, refusal } from "./attachments";
import { type Mode, ModePicker } from "./ModePicker";
import { RewindDialog } from "./RewindDialog";
import { modeKey } from "./send";

export function Composer({ status }: { status: ChatStatus }) {
  const { app, chat, send, picked, setPicked } = useApp();
  const [text, setText] = useStored(`draft.${chat}`, "");
  const [chosenMode, setMode] = useStored<Mode | null>(modeKey(chat), null);
  const usualMode = useSetup().data?.mode;
  const mode = chosenMode ?? (status.planned ? "plan" : usualMode) ?? "build";
  const [attached, setAttached] = useState<Attached[]>([]);
  const [busy, run] = useAction();
  const [rewinding, setRewinding] = useState(false);
  const returned = useRef<string>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const ready = text.trim() !== "" || attached.length > 0;

  const attach = (files: FileList | null) => {
    const next = [...attached, ...[...(files ?? [])].map((file) => ({ file, intoApp: false }))];
    const why = refusal(next.map(({ file }) => file));
    if (why) toast(why, "bad");
    else setAttached(next);
  };
  const takeBack = (prompt: string | null) => {
    // What the user has typed stays. A prompt that an earlier rewind put here does not.
    const typed = text === returned.current ? "" : text;
    returned.current = prompt;
    setText([prompt, typed].filter(Boolean).join("\n"));
  };
  const submit = async () => {
    // Cleared at once, so that the next prompt can be typed, and put back if this one is refused.
    setText("");
    try {
      await send({ type: "words", text, picked, attachments: await Promise.all(attached.map(encode)) }, mode);
    } catch (error) {
      setText(text);
      throw error;
    }
    setAttached([]);
    setPicked([]);
    // Once a plan exists it is the plan that keeps the mode, so that accepting it leads back to building.
    if (mode === "plan") setMode(null);
  };
  return (
    <form
      className="composer"
      onSubmit={(event) => {
        event.preventDefault();
        if (ready && !busy) run(submit);
      }}
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        if (event.dataTransfer.files.length > 0) event.preventDefault();
        attach(event.dataTransfer.files);
      }}
    >
      {picked.map((element, index) => (
        <div key={index} className="chip">
          <MousePointerClick aria-hidden />
          <span className="grow clip">
            <code>{element.tag}</code> {element.location ? `${element.location.path}:${element.location.line}` : element.text}
          </span>
          <IconButton label="Remove the element" icon={X} onClick={() => setPicked(picked.toSpliced(index, 1))} />
        </div>
      ))}
      {attached.map(({ file, intoApp }, index) => (
        <div key={index} className="chip">
          <Paperclip aria-hidden />
          <span className="grow clip">{file.name}</span>
          <select
            aria-label={`Use of ${file.name}`}
            value={intoApp ? "app" : "context"}
            onChange={(event) => setAttached(attached.with(index, { file, intoApp: event.target.value === "app" }))}
          >
            <option value="context">Show to the model</option>
            <option value="app">Copy into the app</option>
          </select>
          <IconButton label={`Remove ${file.name}`} icon={X} onClick={() => setAttached(attached.toSpliced(index, 1))} />
        </div>
      ))}
      <PromptBox
        id="prompt"
        aria-label="Prompt"
        placeholder={status.running ? "Queue the next step…" : picked.length > 0 ? "What should change about it?" : "Ask for a change…"}
        rows={2}
        autoFocus
        value={text}
        onChange={setText}
        onPaste={(event) => attach(event.clipboardData.files)}
      />
      <div className="composer-bar">
        <input
          ref={chooser}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event.target.files);
            event.target.value = "";
          }}
        />
        <IconButton label="Attach files" icon={Paperclip} onClick={() => chooser.current?.click()} />
        <IconButton label="Go back" icon={History} disabled={status.running} onClick={() => setRewinding(true)} />
        <ModePicker mode={mode} onChange={setMode} />
        <ModelPicker />
        <span className="grow" />
        {status.running && (
          <IconButton label="Stop" look="plain" icon={Square} onClick={() => attempt(call("control_chat", { app, chat, control: { type: "stop" } }))} />
        )}
        <IconButton type="submit" look="primary" label={status.running ? "Queue" : "Send"} icon={ArrowUp} busy={busy} disabled={!ready} />
      </div>
      <PlanInUse />
      {rewinding && <RewindDialog onDone={takeBack} onClose={() => setRewinding(false)} />}
    </form>
  );
}
