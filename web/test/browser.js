import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** Opens a browser, and signs it in by the server's link. */
export async function signIn() {
  const executablePath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium")).find(existsSync);
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, baseURL: process.env.FOUNTAIN_BASE_URL, reducedMotion: "reduce" });
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  await page.goto(process.env.SIGN_IN_LINK);
  return { browser, page, enter: () => page.getByRole("button", { name: "Sign in" }).click() };
}
