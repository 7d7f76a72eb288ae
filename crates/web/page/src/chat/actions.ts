import { FileInput, FilePen, FileText, Globe, ListChecks, type LucideIcon, Search, SquareTerminal, Trash2, Wrench } from "lucide-react";
import type { Action } from "../api/types";

export const ACTION_ICONS: Record<Action["kind"], LucideIcon> = {
  read: FileText,
  search: Search,
  edit: FilePen,
  delete: Trash2,
  move: FileInput,
  execute: SquareTerminal,
  fetch: Globe,
  think: ListChecks,
  other: Wrench,
};
