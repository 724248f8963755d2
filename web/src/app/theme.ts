export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "light dark";
}

/** Switches between light and dark. Going back to the system's choice follows the system again. */
export function toggleTheme(): void {
  if (localStorage.getItem("theme")) localStorage.removeItem("theme");
  else localStorage.setItem("theme", matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}
