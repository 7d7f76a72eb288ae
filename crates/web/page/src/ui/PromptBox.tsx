import { type ComponentProps, useLayoutEffect, useRef } from "react";

interface PromptBoxProps extends Omit<ComponentProps<"textarea">, "onChange" | "ref"> {
  value: string;
  onChange: (value: string) => void;
}

/** Grows with its text. Enter submits its form, and Shift+Enter breaks the line. */
export function PromptBox({ value, onChange, ...rest }: PromptBoxProps) {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    ref.current?.style.setProperty("height", "auto");
    ref.current?.style.setProperty("height", `${ref.current.scrollHeight}px`);
  }, [value]);
  return (
    <textarea
      ref={ref}
      value={value}
      onChange={(event) => onChange(event.target.value)}
      onKeyDown={(event) => {
        if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
        event.preventDefault();
        event.currentTarget.form?.requestSubmit();
      }}
      {...rest}
    />
  );
}
