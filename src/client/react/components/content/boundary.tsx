import { Component, type ReactNode } from "react";

interface Props {
  /** What is drawn. A change gives the renderer another try, as when half a text has become whole. */
  content: unknown;
  fallback: ReactNode;
  children: ReactNode;
}

interface State {
  content?: unknown;
  hasFailed?: boolean;
}

/** An agent's content must not be able to blank the page by making a renderer throw. */
export class Boundary extends Component<Props, State> {
  override state: State = {};

  static getDerivedStateFromError(): State {
    return { hasFailed: true };
  }

  static getDerivedStateFromProps({ content }: Props, state: State): State | null {
    return content === state.content ? null : { content, hasFailed: false };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
