import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import test from "node:test";
import { chromium } from "playwright-core";

test("the page shows a transcript as it is written, as text", async (t) => {
  const executablePath = process.env.PATH.split(delimiter).map((dir) => join(dir, "chromium")).find(existsSync);
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu"] });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  await page.goto(process.env.LINK);
  await page.getByText("earlier").waitFor();
  execFileSync(process.env.FOUNTAIN_BINARY, ["conv", "prompt", "Embedded", "-p", "echo '<b>live</b>'"]);
  await page.getByText("<b>live</b>").waitFor();
  assert.deepEqual(await page.locator("main p").allTextContents(), ["earlier\n", "<b>live</b>\n"]);
});
