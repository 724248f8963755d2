import { Lexer, type MarkedToken, type Token } from "marked";
import { Fragment, memo, type ReactNode } from "react";
import { Code } from "./Code";

// Agents write this text. It becomes React elements, never HTML, and an image becomes a link.

const all = (tokens: Token[] = []) => tokens.map((token, i) => <Fragment key={i}>{render(token as MarkedToken)}</Fragment>);

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: "\u00a0", "#39": "'" };

function link(href: string, children: ReactNode): ReactNode {
  return /^(https?|mailto):/i.test(href) ? <a href={href} title={href} target="_blank" rel="noopener noreferrer">{children}</a> : children;
}

function render(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "heading":
      return <p className={`title title-${token.depth}`}>{all(token.tokens)}</p>;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "code":
      return <Code text={token.text} language={token.lang?.split(" ")[0]} />;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list": {
      const items = token.items.map((item, i) => <li key={i}>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={token.start || 1}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return (
        <table tabIndex={0}>
          <thead><tr>{token.header.map((cell, i) => <th key={i}>{all(cell.tokens)}</th>)}</tr></thead>
          <tbody>{token.rows.map((row, i) => <tr key={i}>{row.map((cell, j) => <td key={j}>{all(cell.tokens)}</td>)}</tr>)}</tbody>
        </table>
      );
    case "hr":
      return <hr />;
    case "br":
      return <br />;
    case "strong":
    case "em":
    case "del":
      return <token.type>{all(token.tokens)}</token.type>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&(#?\w+);/g, (entity, name: string) => entities[name] ?? entity);
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

/** A block is drawn again only if its text has changed, which while a reply streams is only the last. */
const Block = memo(
  ({ token }: { token: Token }) => render(token as MarkedToken),
  (before, after) => before.token.raw === after.token.raw,
);

/** Past these, parsing could hold up the page, and the text is shown as it is. */
const longest = 100_000;
const tangled = /(?:[*_[>]\s?){100}/;

export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = text.length > longest || tangled.test(text);
  return <div className="markdown">{plain ? <p>{text}</p> : new Lexer().lex(text).map((token, i) => <Block key={i} token={token} />)}</div>;
});
