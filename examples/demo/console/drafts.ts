import { contentToText, type UserMessage } from "@ag-ui/core";
import { useEffect, useState } from "react";

export interface Draft {
  text: string;
  files: Blob[];
  change(change: { text?: string; files?: Blob[] }): void;
  /** Puts a message that did not go before whatever has been typed since. */
  restore(content: UserMessage["content"], files: Blob[]): void;
}

/** Files outlast a switch of thread, but not a reload. */
const keptFiles = new Map<string, Blob[]>();

/** Several users share this tab, and none may find another's unsent words. */
export function storageOf(user: string): Pick<Storage, "getItem" | "setItem" | "removeItem"> {
  return {
    getItem: (key) => sessionStorage.getItem(`${user} ${key}`),
    setItem: (key, value) => sessionStorage.setItem(`${user} ${key}`, value),
    removeItem: (key) => sessionStorage.removeItem(`${user} ${key}`),
  };
}

export function useDraft(user: string, threadId: string): Draft {
  const key = `${user} draft ${threadId}`;
  const [draft, setDraft] = useState(() => ({
    text: sessionStorage.getItem(key) ?? "",
    files: keptFiles.get(key) ?? [],
  }));
  useEffect(() => {
    keptFiles.set(key, draft.files);
    try {
      sessionStorage.setItem(key, draft.text);
    } catch {
      // A draft too large for the storage can still be sent.
    }
  }, [key, draft]);
  return {
    ...draft,
    change: (change) => setDraft((before) => ({ ...before, ...change })),
    restore: (content, files) =>
      setDraft((since) => ({
        text: [contentToText(content), since.text].filter(Boolean).join("\n"),
        files: [...files, ...since.files],
      })),
  };
}
