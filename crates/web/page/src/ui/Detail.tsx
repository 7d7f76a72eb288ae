import { useState } from "react";
import { count } from "../format";
import { Pre } from "./controls";
import { Dialog } from "./Dialog";
import { Patch } from "./Patch";

const SHORT_LINES = 5;
const SHORT_LENGTH = 200;

/** All of an effect. A patch is coloured, and loses only git's line of hashes. */
export function Detail({ title, text }: { title: string; text: string }) {
  const [large, setLarge] = useState(false);
  const shown = /^(diff --git|---) /.test(text) ? <Patch text={text.replace(/^index [\da-f]+\.\.[\da-f]+( \d+)?\n/gm, "")} /> : <Pre>{text}</Pre>;
  const lines = text.trimEnd().split("\n").length;
  return (
    <>
      {shown}
      {(lines > SHORT_LINES || text.length > SHORT_LENGTH) && (
        <button type="button" className="link" onClick={() => setLarge(true)}>Read all of it ({count(lines, "line")})</button>
      )}
      {large && <Dialog wide title={title} onClose={() => setLarge(false)}>{shown}</Dialog>}
    </>
  );
}
