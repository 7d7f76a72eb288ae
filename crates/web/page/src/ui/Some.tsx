import { type ReactNode, useState } from "react";
import { Button } from "./controls";

interface Props<T> {
  items: T[];
  /** How many are shown at first. */
  first: number;
  children: (shown: T[]) => ReactNode;
}

const STEP = 200;

/** The start of a list that may be thousands long, and a button for more. */
export function Some<T>({ items, first, children }: Props<T>) {
  const [shown, setShown] = useState(first);
  const rest = items.length - shown;
  return (
    <>
      {children(items.slice(0, shown))}
      {rest > 0 && (
        <Button className="pill" onClick={() => setShown(shown + STEP)}>
          Show {Math.min(rest, STEP)} more{rest > STEP && ` of ${rest.toLocaleString("en")}`}
        </Button>
      )}
    </>
  );
}
