import { Answer, message, tokens } from "./agent.ts";

const QUESTIONS_PER_RUN = 100;
/** About 500 characters. */
export const PARAGRAPH = tokens(105).join("");

/** Fills a thread with `count` messages, half of them the user's, in as few runs as the limits allow. */
export async function fill(thread, count, text = PARAGRAPH) {
  while (thread.messages.length < count) {
    const turns = Math.min(QUESTIONS_PER_RUN, (count - thread.messages.length) / 2);
    for (let turn = 1; turn < turns; turn++) thread.addQuestion(text);
    const replies = Array.from({ length: turns }, () => message(crypto.randomUUID(), [text]));
    await thread.ask(new Answer(replies.flat()));
  }
  return thread;
}

/** Prose of this length. Its apostrophe is outside Latin-1, so V8 keeps two bytes for each of its characters. */
export const wideText = (chars) => `It’s ${crypto.randomUUID()}. `.padEnd(chars, PARAGRAPH);
