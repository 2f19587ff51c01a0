export const BASIC = "https://a2ui.org/specification/v0_9/basic_catalog.json";
const BASIC_V1 = "https://a2ui.org/specification/v1_0/catalogs/basic/catalog.json";

const operation = (name, body) => ({ version: "v0.9", [name]: { surfaceId: "s", ...body } });

export const create = (body = {}) => operation("createSurface", { catalogId: BASIC, ...body });
export const components = (...list) => operation("updateComponents", { components: list });
export const data = (path, value) => operation("updateDataModel", { path, value });
export const remove = () => operation("deleteSurface", {});

export const call = (name, args) => ({ call: name, args });
export const format = (value) => call("formatString", { value });

export const text = (value, id = "root") => ({ id, component: "Text", text: value });
export const image = (url, id = "root") => ({ id, component: "Image", url });
export const column = (children, id = "root") => ({ id, component: "Column", children });
export const list = (path, componentId, id = "root") => column({ path, componentId }, id);
export const field = (path, label = "Name", id = "field") => ({
  id,
  component: "TextField",
  label,
  value: { path },
});
export const button = (action, id = "root") => ({ id, component: "Button", child: "caption", action });

export const v08 = {
  begin: (body = {}) => ({ beginRendering: { surfaceId: "s", root: "root", ...body } }),
  components: (byId) => ({
    surfaceUpdate: {
      surfaceId: "s",
      components: Object.entries(byId).map(([id, component]) => ({ id, component })),
    },
  }),
  data: (path, ...contents) => ({ dataModelUpdate: { surfaceId: "s", path, contents } }),
};

export const v1 = (body) => ({
  version: "1.0",
  createSurface: { surfaceId: "s", catalogId: BASIC_V1, ...body },
});

export const GOOD = "https://cdn.example/a.png";
export const BAD = "https://evil.example/a.png";
export const bound = { path: "/u" };
export const surface = (...parts) => [create(), components(...parts)];
