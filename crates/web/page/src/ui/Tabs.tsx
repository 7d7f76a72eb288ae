import type { LucideIcon } from "lucide-react";
import type { KeyboardEvent } from "react";
import { Badge } from "./controls";

interface TabsProps {
  label: string;
  tabs: { id: string; label: string; icon?: LucideIcon; alerts?: number }[];
  current: string | undefined;
  onSelect: (id: string) => void;
}

export function Tabs({ label, tabs, current, onSelect }: TabsProps) {
  const onKeyDown = (event: KeyboardEvent, index: number) => {
    const next = { ArrowRight: (index + 1) % tabs.length, ArrowLeft: index - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    const tab = [...(event.currentTarget.parentElement?.querySelectorAll("button") ?? [])].at(next);
    tab?.focus();
    tab?.click();
  };
  return (
    <div className="tabs" role="tablist" aria-label={label}>
      {tabs.map(({ icon: Icon, ...tab }, index) => (
        <button
          key={tab.id}
          type="button"
          role="tab"
          title={tab.label}
          aria-selected={tab.id === current}
          tabIndex={tab.id === (current ?? tabs[0]?.id) ? 0 : -1}
          onClick={() => onSelect(tab.id)}
          onKeyDown={(event) => onKeyDown(event, index)}
        >
          {Icon && <Icon aria-hidden />}
          <span className="tab-label">{tab.label}</span>
          {!!tab.alerts && <Badge tone="bad">{tab.alerts}</Badge>}
        </button>
      ))}
    </div>
  );
}
