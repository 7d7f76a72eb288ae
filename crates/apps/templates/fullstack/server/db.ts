import { Pool, type PoolClient, type QueryResultRow } from "pg";
import { env } from "./env.js";

/** It connects at the first query, and again after a connection is lost. */
export const pool = new Pool({ connectionString: env.DATABASE_URL, max: 4, connectionTimeoutMillis: 30_000 });

// Without listeners, a lost connection would end the server. A query that it cuts off still fails.
pool.on("error", () => {});
pool.on("connect", (client) => client.on("error", () => {}));

function queryOn(connection: Pool | PoolClient) {
  return async <Row extends QueryResultRow>(sql: string, values: unknown[] = []) =>
    (await connection.query<Row>(sql, values)).rows;
}

/** Runs one statement, and gives its rows. */
export const query = queryOn(pool);

/** Commits all that `work` does with the `query` that it is given, or nothing if it throws. */
export async function transaction<T>(work: (query: ReturnType<typeof queryOn>) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    await client.query("begin");
    const result = await work(queryOn(client));
    await client.query("commit");
    client.release();
    return result;
  } catch (error) {
    // Closing the connection rolls back.
    client.release(true);
    throw error;
  }
}
