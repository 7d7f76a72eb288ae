import type { ComponentProps } from "react";

const variants = {
  primary: "bg-accent text-on-accent hover:opacity-90",
  secondary: "border border-line bg-surface hover:bg-page",
};

type Props = ComponentProps<"button"> & { variant?: keyof typeof variants };

export default function Button({ variant = "primary", className = "", ...rest }: Props) {
  return (
    <button
      type="button"
      className={`inline-flex cursor-pointer items-center justify-center gap-2 rounded-lg px-4 py-2 text-sm font-medium transition disabled:cursor-not-allowed disabled:opacity-50 ${variants[variant]} ${className}`}
      {...rest}
    />
  );
}
