/** Where the engine sends its reader to a command, and the place in this page that does the same. */
const PLACES: [command: RegExp, place: string][] = [
  [/give a new one with `escrow \w+ login`/, "tokens are kept under Accounts in Settings"],
  [/run `escrow \w+ login[^`]*`/, "add a token under Accounts in Settings"],
  [/run `escrow pull` first/, "pull first"],
  [/run `escrow neon create`/, "connect Neon"],
  [/Go on with `escrow neon link [^`]*`/, "Link it as one that exists"],
  [/, as `escrow branch --new NAME` makes/, ""],
  [/ with `escrow supabase deploy`/, " with Deploy functions, under Publish"],
  [/; --keep-database changes the files alone/, ""],
  [/; `escrow supabase list` shows their ids/, ""],
  [/; `escrow branch --new` makes one/, ""],
  [/`escrow push` tries again/, "Push, under Publish, tries again"],
];

export function inPageWords(message: string): string {
  return PLACES.reduce((text, [command, place]) => text.replace(command, place), message);
}
