import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";
import type { ReactNode } from "react";

const highlighter = createLowlight(common);

/** Past this, highlighting would hold up the page. */
const longest = 100_000;

function render(node: RootContent, key: number): ReactNode {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span key={key} className={(node.properties.className as string[]).join(" ")}>{node.children.map(render)}</span>;
}

export default function Highlighted({ text, language }: { text: string; language: string }) {
  return highlighter.registered(language) && text.length < longest ? highlighter.highlight(language, text).children.map(render) : text;
}
