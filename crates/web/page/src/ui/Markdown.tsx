import { Lexer, type MarkedToken, type Token } from "marked";
import { Fragment, memo, type ReactNode } from "react";
import { Pre } from "./controls";
import { Boundary } from "./states";

/** Longer text is shown as it is, since parsing it for each new piece would stall the page. */
const MAX_PARSED = 60_000;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

function all(tokens: Token[] | undefined): ReactNode {
  return tokens?.map((token, index) => <Fragment key={index}>{one(token as MarkedToken)}</Fragment>);
}

function link(href: string, label: ReactNode): ReactNode {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return label;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  );
}

/** Tokens become React elements, never HTML, so whatever the text holds stays text. */
function one(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return <h3>{all(token.tokens)}</h3>;
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&(\w+|#39);/g, (whole, name: string) => (Object.hasOwn(ENTITIES, name) && ENTITIES[name]) || whole);
    case "escape":
      return token.text;
    case "strong":
      return <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <del>{all(token.tokens)}</del>;
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <Pre>{token.text}</Pre>;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      // Loading it would send its address, and whatever the model put there, to another host.
      return link(token.href, `[image: ${token.text || token.href}]`);
    case "list": {
      const items = token.items.map((item, index) => <li key={index}>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={token.start || 1}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <table>
          <thead>
            <tr>{token.header.map((cell, index) => <th key={index}>{all(cell.tokens)}</th>)}</tr>
          </thead>
          <tbody>
            {token.rows.map((row, number) => (
              <tr key={number}>{row.map((cell, index) => <td key={index}>{all(cell.tokens)}</td>)}</tr>
            ))}
          </tbody>
        </table>
      );
    default:
      return token.raw;
  }
}

function Parsed({ text }: { text: string }) {
  return <div className="markdown">{all(Lexer.lex(text, { gfm: true }))}</div>;
}

export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = <p className="verbatim">{text}</p>;
  if (text.length > MAX_PARSED) return plain;
  return (
    <Boundary fallback={plain}>
      <Parsed text={text} />
    </Boundary>
  );
});
