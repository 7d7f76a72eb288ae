import { Moon, Settings, Sun, SunMoon } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect } from "react";
import { useStored } from "../stored";
import { Menu } from "./Menu";

const THEMES = [
  { scheme: "light dark", label: "As the system", icon: SunMoon },
  { scheme: "light", label: "Light", icon: Sun },
  { scheme: "dark", label: "Dark", icon: Moon },
];

export function TopBar({ title, children }: { title?: string; children?: ReactNode }) {
  const [scheme, setScheme] = useStored("scheme", "light dark");
  useLayoutEffect(() => document.documentElement.style.setProperty("color-scheme", scheme), [scheme]);
  useEffect(() => {
    document.title = title ? `${title} · Escrow` : "Escrow";
  }, [title]);
  return (
    <header className="top-bar">
      <a className="brand" href="#/">
        <svg viewBox="0 0 24 24" aria-hidden>
          <rect width="24" height="24" rx="6" />
          <path d="M7 7.5h10M7 12h6M7 16.5h10" />
        </svg>
        Escrow
      </a>
      {title && <h1 className="clip">{title}</h1>}
      {children}
      <span className="grow" />
      <Menu
        label="Theme"
        icon={THEMES.find((theme) => theme.scheme === scheme)?.icon}
        items={THEMES.map((theme) => ({ ...theme, run: () => setScheme(theme.scheme) }))}
      />
      <a className="button quiet icon" href="#/settings" aria-label="Settings" title="Settings">
        <Settings aria-hidden />
      </a>
    </header>
  );
}
