import { Ellipsis, type LucideIcon } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { Button, IconButton } from "./controls";

export interface MenuItem {
  label: string;
  icon?: LucideIcon;
  note?: string;
  danger?: boolean;
  run: () => void;
}

interface MenuProps {
  label: string;
  icon?: LucideIcon;
  items: MenuItem[];
  /** The button's face, in place of an icon. The menu then opens to the right. */
  children?: ReactNode;
}

export function Menu({ label, icon = Ellipsis, items, children }: MenuProps) {
  const [open, setOpen] = useState(false);
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (open) ref.current?.querySelector<HTMLElement>("[role=menuitem]")?.focus();
  }, [open]);
  const close = () => {
    setOpen(false);
    ref.current?.querySelector("button")?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (open && event.key === "Escape") close();
    const all = [...(ref.current?.querySelectorAll<HTMLElement>("[role=menuitem]") ?? [])];
    const now = all.indexOf(event.target as HTMLElement);
    const next = { ArrowDown: (now + 1) % all.length, ArrowUp: now - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined || !open) return;
    event.preventDefault();
    all.at(next)?.focus();
  };
  const trigger = { "aria-haspopup": "menu", "aria-expanded": open, onClick: () => setOpen(!open) } as const;
  return (
    <div className="menu" ref={ref} onKeyDown={onKeyDown} onBlur={(event) => event.currentTarget.contains(event.relatedTarget) || setOpen(false)}>
      {children ? (
        <Button look="quiet" title={label} {...trigger}>
          {children}
        </Button>
      ) : (
        <IconButton label={label} icon={icon} {...trigger} />
      )}
      {open && (
        <div className={children ? "menu-list start" : "menu-list"} role="menu" aria-label={label}>
          {items.map(({ icon: Icon, ...item }, index) => (
            <button
              key={index}
              type="button"
              role="menuitem"
              className={item.danger ? "danger" : undefined}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => {
                close();
                item.run();
              }}
            >
              {Icon && <Icon aria-hidden />}
              <span className="grow clip">{item.label}</span>
              {item.note && <small>{item.note}</small>}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
