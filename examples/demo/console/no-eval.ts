import { z } from "zod";

// Zod otherwise tries `new Function` as schemas are defined, which the policy reports as a violation.
z.config({ jitless: true });
