import { createTheme } from "@mantine/core";

// Locking the scroll would add a <style>, which the Content-Security-Policy refuses. layout.css does it instead.
const dialog = {
  attributes: { header: { role: "none" } },
  lockScroll: false,
  closeButtonProps: { "aria-label": "Close" },
  transitionProps: { duration: 0 },
};

export const theme = createTheme({
  respectReducedMotion: true,
  components: {
    Modal: { defaultProps: dialog },
    Drawer: { defaultProps: dialog },
  },
});
