import { ActionIcon, Burger, Drawer, useComputedColorScheme, useMantineColorScheme } from "@mantine/core";
import { useDidUpdate, useDisclosure } from "@mantine/hooks";
import { IconMoon, IconSun } from "@tabler/icons-react";
import { type ReactNode, useRef } from "react";
import { useAddress } from "../address";
import type { Connection } from "../api/live";
import { Notice } from "../components/Notice";
import logo from "./logo.svg";
import { Navigation } from "./Navigation";

const CONNECTION = { connecting: "Connecting", live: "Live", lost: "Offline", off: "Not live" };

interface Props {
  connection: Connection;
  picker: ReactNode;
  account: ReactNode;
  children: ReactNode;
}

export function Layout({ connection, picker, account, children }: Props) {
  const { path } = useAddress();
  const main = useRef<HTMLElement>(null);
  const [isMenuOpen, menu] = useDisclosure();
  const isDark = useComputedColorScheme() === "dark";
  const { toggleColorScheme } = useMantineColorScheme({ keepTransitions: true });
  useDidUpdate(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);
  return (
    <div className="layout" data-stale={connection !== "live" || undefined}>
      <header>
        <button className="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <div className="bar">
          <Burger className="narrow-only" size="sm" opened={isMenuOpen} onClick={menu.toggle} aria-label="Menu" />
          <a className="brand" href="#/" aria-label="godotz">
            <img src={logo} alt="" width={24} height={24} />
            <span className="wide-only">godotz</span>
          </a>
          {picker}
          <span className="connection" data-state={connection} role="status">
            {CONNECTION[connection]}
          </span>
          <ActionIcon variant="default" onClick={toggleColorScheme} aria-label={isDark ? "Light mode" : "Dark mode"}>
            {isDark ? <IconSun size={16} /> : <IconMoon size={16} />}
          </ActionIcon>
          {account}
        </div>
        {connection === "lost" && (
          <Notice level="failed" role="alert">
            The connection to the server is lost, so what you see may be out of date. Reconnecting…
          </Notice>
        )}
      </header>
      <div className="sidebar wide-only">
        <Navigation />
      </div>
      <Drawer opened={isMenuOpen} onClose={menu.close} title="Menu" size={260}>
        <Navigation onChoose={menu.close} />
      </Drawer>
      <main ref={main} tabIndex={-1} key={path}>
        {children}
      </main>
    </div>
  );
}
