export { ApprovalDialog, type ApprovalDialogProps } from "./approval/approval-dialog.tsx";
export { ApprovalInbox } from "./approval/approval-inbox.tsx";
export { type InboxRequest, type InboxView, useInbox } from "./approval/use-inbox.ts";
export type { ActivityProps, RendererProps, ViewerOptions } from "./scope.ts";
export { RunViewer, type RunViewerProps } from "./transcript/run-viewer.tsx";
export { SubagentCard, type SubagentCardProps } from "./transcript/subagent-card.tsx";
