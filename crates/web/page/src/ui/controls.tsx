import { ChevronRight, LoaderCircle, type LucideIcon } from "lucide-react";
import { type ComponentProps, type ReactNode, useId } from "react";

interface ButtonProps extends ComponentProps<"button"> {
  look?: "primary" | "plain" | "quiet" | "danger";
  icon?: LucideIcon;
  busy?: boolean;
}

export function Button({ look = "plain", icon: Icon, busy, disabled, children, className = "", ...rest }: ButtonProps) {
  return (
    <button type="button" className={`button ${look} ${className}`} disabled={disabled === true || busy} {...rest}>
      {busy ? <Spinner /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, look = "quiet", ...rest }: ButtonProps & { label: string; icon: LucideIcon }) {
  return <Button className="icon" look={look} aria-label={label} title={label} {...rest} />;
}

export function Spinner() {
  return <LoaderCircle className="spinner" aria-hidden />;
}

interface FieldProps extends Omit<ComponentProps<"input">, "onChange"> {
  label: string;
  hint?: ReactNode;
  onChange: (value: string) => void;
}

export function Field({ label, hint, onChange, ...rest }: FieldProps) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <input
        id={id}
        aria-describedby={hint ? `${id}-hint` : undefined}
        autoComplete="off"
        spellCheck={false}
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Check({ checked, onChange, children }: { checked: boolean; onChange: (checked: boolean) => void; children: ReactNode }) {
  return (
    <label className="row">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      <span>{children}</span>
    </label>
  );
}

/** Options that few people need, folded away. */
export function More({ label, open, children }: { label: string; open?: boolean; children: ReactNode }) {
  return (
    <details className="more" open={open}>
      <summary className="row"><ChevronRight className="twist" aria-hidden />{label}</summary>
      <div className="stack">{children}</div>
    </details>
  );
}

interface SegmentedProps<T> {
  label: string;
  value: T;
  options: { value: T; label: string; icon?: LucideIcon; hint?: string }[];
  onChange: (value: T) => void;
}

/** One of a few choices. An option with an icon shows only that. */
export function Segmented<T extends string>({ label, value, options, onChange }: SegmentedProps<T>) {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          aria-label={Icon && option.label}
          title={option.hint ?? (Icon && option.label)}
          onClick={() => onChange(option.value)}
        >
          {Icon ? <Icon aria-hidden /> : option.label}
        </button>
      ))}
    </div>
  );
}

export type Tone = "neutral" | "good" | "warn" | "bad";

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Text that may be long and wide, which the keyboard can scroll. */
export function Pre({ children }: { children: ReactNode }) {
  return (
    <pre className="pre" tabIndex={0}>
      {children}
    </pre>
  );
}

export function Section({ title, about, actions, children }: { title: string; about?: ReactNode; actions?: ReactNode; children?: ReactNode }) {
  return (
    <section className="section">
      <div className="section-head">
        <div className="grow">
          <h2>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions}
      </div>
      {children}
    </section>
  );
}
