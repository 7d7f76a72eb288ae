import { Merge } from "lucide-react";
import { useId, useState } from "react";
import type { Choices, ConflictPlace, Conflicts, FileConflict } from "../api/types";
import { count } from "../format";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Some } from "../ui/Some";

type Side = Choices["sides"][number];

const SIDES = [["mine", "Your version"], ["turn", "This step’s version"]] as const;

interface PlaceProps {
  file: FileConflict;
  place: ConflictPlace;
  chosen: Side | undefined;
  onChoose: (side: Side) => void;
}

function Place({ file, place, chosen, onChoose }: PlaceProps) {
  const name = useId();
  const where = place.line === null ? file.reason : `at line ${place.line}`;
  return (
    <div className="place" role="radiogroup" aria-labelledby={name}>
      <p id={name}><code>{file.path}</code> <span className="muted">{where}</span></p>
      {SIDES.map(([side, label]) => (
        <label key={side}>
          <span className="row">
            <input type="radio" name={name} aria-label={label} checked={chosen === side} onChange={() => onChoose(side)} />
            <strong>{label}</strong>
          </span>
          <pre tabIndex={0}>
            <span className="muted">{place.before}</span>
            <mark>{place[side] || <em>Nothing here</em>}</mark>
            <span className="muted">{place.after}</span>
          </pre>
        </label>
      ))}
    </div>
  );
}

interface Props {
  conflicts: Conflicts;
  apply: (keep: Choices) => Promise<unknown>;
  merge: () => void;
  onClose: () => void;
}

/** Both sides of each place at which the person and a held turn disagree. */
export function ConflictDialog({ conflicts: { files, digest }, apply, merge, onClose }: Props) {
  const places = files.flatMap((file) => file.places.map((place) => ({ file, place })));
  const [choice, setChoice] = useState<{ digest: string; sides: (Side | undefined)[] }>();
  // A choice was about the text on show, so it lapses when that changes.
  const sides = choice?.digest === digest ? choice.sides : places.map(() => undefined);
  const chosen = sides.filter((side) => side !== undefined);
  const open = places.length - chosen.length;
  const chooseAll = (side: Side) => setChoice({ digest, sides: places.map(() => side) });
  return (
    <Dialog
      wide
      title="Choose what to keep"
      onClose={onClose}
      confirm={{ label: "Apply", disabled: open > 0, hint: open > 0 ? `${count(open, "place")} left to choose` : undefined, run: () => apply({ sides: chosen, seen: digest }) }}
    >
      <p>You and this step both changed {count(places.length, "place")}. Choose which version stays, or have the model combine them. All other changes are kept, yours and the step’s.</p>
      <div className="row wrap">
        {places.length > 1 && <Button onClick={() => chooseAll("mine")}>Mine everywhere</Button>}
        {places.length > 1 && <Button onClick={() => chooseAll("turn")}>This step’s everywhere</Button>}
        <Button icon={Merge} onClick={merge}>Let the model merge</Button>
      </div>
      <Some items={places} first={30}>
        {(shown) => shown.map((it, index) => <Place key={index} {...it} chosen={sides[index]} onChoose={(side) => setChoice({ digest, sides: sides.with(index, side) })} />)}
      </Some>
    </Dialog>
  );
}
