import "./styles/mantine.css";
import "./styles/colours.css";
import "./styles/layout.css";
import "./styles/components.css";
import "./styles/run.css";

import { MantineProvider } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries";
import { App } from "./shell/App";
import { theme } from "./shell/theme";

// The two options would add a <style>, which the Content-Security-Policy refuses.
createRoot(document.getElementById("root")!).render(
  <MantineProvider theme={theme} defaultColorScheme="auto" withCssVariables={false} withGlobalClasses={false}>
    <QueryClientProvider client={queryClient}>
      <App />
    </QueryClientProvider>
  </MantineProvider>,
);
