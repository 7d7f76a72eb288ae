import { X } from "lucide-react";
import { type ReactNode, type SyntheticEvent, useId, useLayoutEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { messageOf } from "../api/client";
import { Button, Field, IconButton } from "./controls";
import { Notice } from "./states";

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ReactNode;
  /** What the main button says and does. The dialog closes if it works, and shows the error if not. */
  confirm?: { label: string; danger?: boolean; disabled?: boolean; hint?: string; run: () => Promise<unknown> };
  /** News that stays in sight however far the body is scrolled. */
  status?: ReactNode;
}

/** A modal dialog, open for as long as it is mounted. */
export function Dialog({ title, wide, onClose, children, confirm, status }: DialogProps) {
  const id = useId();
  const ref = useRef<HTMLDialogElement>(null);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>(".dialog-body input:not([type=search])")?.focus();
    // Closing it, rather than only removing it, gives the focus back.
    return () => dialog?.close();
  }, []);
  const submit = () => {
    if (!confirm) return;
    setBusy(true);
    confirm.run().then(onClose, (failure: unknown) => {
      setError(messageOf(failure));
      setBusy(false);
    });
  };
  // React hands the event on to a dialog that this one was opened from.
  const cancel = (event: SyntheticEvent) => {
    event.stopPropagation();
    onClose();
  };
  return createPortal(
    <dialog ref={ref} className={wide ? "dialog wide" : "dialog"} aria-labelledby={id} onCancel={cancel}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          submit();
        }}
      >
        <div className="dialog-head">
          <h2 id={id}>{title}</h2>
          <IconButton label="Close" icon={X} onClick={onClose} />
        </div>
        <div className="dialog-body">{children}</div>
        {(status || error) && <div className="dialog-status">{status}{error && <Notice tone="bad">{error}</Notice>}</div>}
        {confirm && (
          <div className="dialog-foot">
            {confirm.hint && <small className="grow">{confirm.hint}</small>}
            <Button onClick={onClose}>Cancel</Button>
            <Button type="submit" look={confirm.danger ? "danger" : "primary"} busy={busy} disabled={confirm.disabled}>
              {confirm.label}
            </Button>
          </div>
        )}
      </form>
    </dialog>,
    document.body,
  );
}

interface NameDialogProps {
  title: string;
  action: string;
  initial: string;
  onClose: () => void;
  run: (name: string) => Promise<unknown>;
}

export function NameDialog({ title, action, initial, onClose, run }: NameDialogProps) {
  const [name, setName] = useState(initial);
  return (
    <Dialog title={title} onClose={onClose} confirm={{ label: action, run: () => run(name) }}>
      <Field label="Name" required value={name} onChange={setName} />
    </Dialog>
  );
}
