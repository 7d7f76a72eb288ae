/**
 * Warnings and the stored reasons of held turns are plain text, and some name a command. This gives the place in
 * the page that does the same. Errors need no entry: the server words their typed remedies.
 */
const PLACES: [command: RegExp, place: string][] = [
  [/ with `escrow supabase deploy`/, " with Deploy functions, under Publish"],
  [/`escrow push` tries again/, "Push, under Publish, tries again"],
  [/To go on, use `escrow \w+ --restore-database`.*/, "Try again, and choose what goes back"],
  [/ If this is a copy that takes its place, run `escrow adopt [^`]*`\./, ""],
  [/; `escrow doctor` shows [a-z ]+/, ""],
  [/; see `escrow doctor`/, ""],
  [/ `escrow trust` (does that|approves it as it is now)\./, " Trusting the app approves it."],
  [/until `escrow trust` approves it/, "until you trust the app"],
  [/which `escrow mcp login [^`]*` gives/, "which Log in gives, under MCP servers in Settings"],
  [/`escrow mcp approve [^`]*` shows it and approves it/, "A new chat asks about it again"],
  [/Pass --allow mcp:\S+ or run `escrow mcp approve [^`]*`/, "A chat asks before it first uses it"],
  [/sign in with `escrow auth login chatgpt`/, "sign in under Models in Settings"],
  [/run `escrow auth login chatgpt --new-account`/, "choose Use another account in Settings"],
  [/(set \w+ or )?run `escrow auth[^`]*`/, "keys are kept under Models in Settings"],
  [/give one with --base-url/, "give one when you choose the model"],
  [/ or raise --max-output-tokens/, ""],
  [/, which --max-[a-z-]+ sets/, ""],
  [/use --max-tokens, or /, ""],
  [/use --actions tags, or make it/, "choose another model, or make it"],
  [/ They act only with --actions tags\./, ""],
  [/; retry with --debug to see the cause/, ""],
  [/\nTo land the files without this install: escrow apply --only \./, ""],
  [/; `git commit --amend --no-edit` signs it/, ""],
  // The page shows no turn's id, and calls a turn a step.
  [/\bturn [0-9a-f]{8,}\b/, "this step"],
  [/the turn has no such change to (.+)\. Nothing was changed/, "nothing was changed, because that has been done for $1 already"],
];

export function inPageWords(message: string): string {
  return PLACES.reduce((text, [command, place]) => text.replace(command, place), message);
}
