import {
  Camera, CircleHelp, Compass, Copy, Database, FileInput, FilePen, FilePlus, FileText, FolderOpen, GitCommitHorizontal, Globe, Image,
  KeyRound, ListChecks, type LucideIcon, Package, Plug, RotateCw, ScrollText, Search, ShieldAlert, SquareTerminal, Stethoscope, Trash2, Wrench,
} from "lucide-react";

/** By tool, and by the action tags that stand for it. */
const ACTIONS: [names: string[], label: string, icon: LucideIcon][] = [
  [["read_file"], "Read", FileText],
  [["list_files"], "List files", FolderOpen],
  [["grep", "search_conversations"], "Search", Search],
  [["write_file", "write"], "Write", FilePlus],
  [["edit_file", "apply_patch", "search_replace", "search-replace"], "Edit", FilePen],
  [["delete_file", "delete"], "Delete", Trash2],
  [["rename_file", "rename"], "Move", FileInput],
  [["copy_file", "copy"], "Copy", Copy],
  [["shell"], "Run", SquareTerminal],
  [["run_script"], "Run a script", SquareTerminal],
  [["add_dependency", "add-dependency"], "Install", Package],
  [["execute_sql", "execute-sql"], "Query", Database],
  [["web_fetch"], "Fetch", Globe],
  [["git_commit"], "Commit", GitCommitHorizontal],
  [["update_todos"], "Update the to-do list", ListChecks],
  [["ask_user"], "Ask", CircleHelp],
  [["explore"], "Explore", Compass],
  [["generate_image"], "Draw", Image],
  [["read_logs"], "Read the console", ScrollText],
  [["check_app"], "Check", Stethoscope],
  [["restart_app"], "Restart the app", RotateCw],
  [["screenshot"], "Look at the app", Camera],
  [["request_secret"], "Ask for a key", KeyRound],
  [["report_findings"], "Report findings", ShieldAlert],
];

export function describeAction(name: string): { label: string; icon: LucideIcon } {
  if (name.startsWith("mcp__")) return { label: name.slice(5).replace("__", ": "), icon: Plug };
  const [, label, icon] = ACTIONS.find(([names]) => names.includes(name)) ?? [[], name.replaceAll("_", " "), Wrench];
  return { label, icon };
}
