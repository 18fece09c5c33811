import { pages } from "./pages.js";
import { startSession } from "./session.js";

startSession(pages);
