CREATE TABLE customer(id INT PRIMARY KEY, name VARCHAR(40), region INT);
CREATE TABLE sale(id INT PRIMARY KEY, customer INT, item INT, price DECIMAL(10,2), note VARCHAR(40));
CREATE INDEX sale_customer ON sale(customer);
CREATE INDEX sale_item ON sale(item, price);
INSERT INTO customer SELECT x, 'customer-' || MOD(x * 7919, 100003), MOD(x, 50) FROM SYSTEM_RANGE(1, 10000);
INSERT INTO sale SELECT x, 1 + MOD(x * 7919, 10000), MOD(x * 104729, 997), MOD(x * 31, 9973) / 7.0,
    'note ' || MOD(x * 613, 50021) FROM SYSTEM_RANGE(1, 60000);
SELECT c.region, COUNT(*), SUM(s.price) FROM sale s JOIN customer c ON c.id = s.customer
    WHERE s.item > 0 GROUP BY c.region ORDER BY 3 DESC, 1 LIMIT 3;
UPDATE sale SET price = price + 1 WHERE item BETWEEN 0 AND 19;
SELECT COUNT(DISTINCT note) FROM sale WHERE note LIKE '%0%';
SELECT c.region, COUNT(*), SUM(s.price) FROM sale s JOIN customer c ON c.id = s.customer
    WHERE s.item > 1 GROUP BY c.region ORDER BY 3 DESC, 1 LIMIT 3;
UPDATE sale SET price = price + 1 WHERE item BETWEEN 20 AND 39;
SELECT COUNT(DISTINCT note) FROM sale WHERE note LIKE '%1%';
SELECT c.region, COUNT(*), SUM(s.price) FROM sale s JOIN customer c ON c.id = s.customer
    WHERE s.item > 2 GROUP BY c.region ORDER BY 3 DESC, 1 LIMIT 3;
UPDATE sale SET price = price + 1 WHERE item BETWEEN 40 AND 59;
SELECT COUNT(DISTINCT note) FROM sale WHERE note LIKE '%2%';
SELECT c.region, COUNT(*), SUM(s.price) FROM sale s JOIN customer c ON c.id = s.customer
    WHERE s.item > 3 GROUP BY c.region ORDER BY 3 DESC, 1 LIMIT 3;
UPDATE sale SET price = price + 1 WHERE item BETWEEN 60 AND 79;
SELECT COUNT(DISTINCT note) FROM sale WHERE note LIKE '%3%';
