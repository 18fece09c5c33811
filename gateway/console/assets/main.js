import { pages } from "./pages.js";
import { startRouter } from "./shell.js";

startRouter(pages);
