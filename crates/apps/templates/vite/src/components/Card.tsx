import type { ComponentProps } from "react";

export default function Card({ className = "", ...rest }: ComponentProps<"div">) {
  return (
    <div className={`rounded-xl border border-line bg-surface p-5 shadow-xs ${className}`} {...rest} />
  );
}
